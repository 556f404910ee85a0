"""Times every verb, on each backend, from the command line and from Python, at two sizes."""

import argparse
import functools
import json
import os
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seqct.benchmarks import cpu
from seqct.benchmarks.inputs import Cipher, policy
from seqct.harness import engine
from seqct.harness.backends import gem5
from seqct.harness.backends.registry import BACKENDS, DEFAULT

_SCALES = (1, 10)
_LAYERS = 8
_SHORT_WORKLOADS = [
    *(f"bearssl/{name}" for name in ("chacha20", "poly1305", "sha256", "aes_ct", "des")),
    *("libsodium/chacha20", "libsodium/sha256", "openssl/chacha20", "openssl/sha256"),
    "nettle/aes",
]
_COLUMNS = (
    *("Verb", "Backend", "Usual size", "Large size"),
    *("Command, usual", "Command, large", "Python, usual", "Python, large"),
    *("MB, usual", "MB, large"),
)


@dataclass(frozen=True)
class Call:
    size: str
    arguments: tuple[object, ...]
    options: dict[str, Any]

    def command_line(self) -> Iterator[object]:
        yield from self.arguments
        for key, value in self.options.items():
            for each in value if isinstance(value, list) else [value]:
                yield from ("-o" if key == "output" else f"--{key}", each)


def _call(size: str, *arguments: object, **options: Any) -> Call:
    return Call(size, arguments, options)


def _calls(folder: Path, seed: int, backend: str, scale: int) -> dict[str, Callable[[], Call]]:
    """A verb whose suite is fixed cannot grow, so it runs a part of the suite and then more."""
    cipher, large = Cipher(folder, seed, _LAYERS * scale), scale > 1
    code, cases = f"{2 * cipher.layers} functions", BACKENDS[backend].budgets.campaign_cases * scale
    shared: dict[str, Any] = {"seed": seed, "backend": backend}
    chance = random.Random(seed)
    fault = chance.choice(engine.catalogue()["faults"])["name"]
    workloads = chance.sample(_SHORT_WORKLOADS, scale)

    def target(entry: str) -> Call:
        return _call(code, cipher.elf, entry=entry, secret="key", **shared)

    def suite() -> Call:
        if large:
            return _call(f"{len(BACKENDS[backend].designs)} designs", **shared)
        return _call("1 design", design="baseline", **shared)

    def attack_on_one_design() -> Call:
        size, names = ("10 attacks", []) if large else ("1 attack", ["spectre-v1"])
        return _call(size, *names, design="baseline", **shared)

    def signoff() -> Call:
        targets = [Cipher(folder, seed + number, 1) for number in range(scale)]
        budget = {BACKENDS[backend].policy_cases: cases}
        return _call(f"{cases:,} cases, {scale} ELF", policy(targets, **budget), **shared)

    def harden(defence: str) -> Call:
        size = f"{cipher.layers} tables"
        return _call(size, defence, cipher.source, table=cipher.tables, output="out.c")

    on_both = {
        "signoff": signoff,
        "fuzz": lambda: _call(f"{cases:,} cases", cases=cases, **shared),
        "replay": lambda: _call(code, cipher.finding(backend), **shared),
        "minimize": lambda: _call(code, cipher.finding(backend), out="out", **shared),
        "check": lambda: target("encrypt"),
        "gadgets": suite,
        "attack": suite if backend == DEFAULT.name else attack_on_one_design,
        "evaluate": lambda: _call(f"{scale} ELF", workload=workloads, study=["designs"], **shared),
    }
    if backend != DEFAULT.name:
        return on_both
    return on_both | {
        "report": lambda: _call(f"{cipher.layers} findings", cipher.results("encrypt_with_tables")),
        "faults": lambda: (
            _call("all faults", **shared) if large else _call("1 fault", fault=fault, **shared)
        ),
        "trace": lambda: target("encrypt"),
        "leakage": lambda: target("encrypt_with_tables"),
        "harden lut": lambda: harden("lut"),
        "harden pages": lambda: harden("pages"),
        "harden fence": lambda: _call(code, "fence", cipher.assembly, output="out.s"),
        "verify": lambda: _call(code, cipher.object),
        "doctor": lambda: _call(""),
    }


def _measure(verb: str, call: Call) -> tuple[float, float, float]:
    """CPU seconds of the command, CPU seconds of the function, and megabytes."""
    command = cpu.seqct(verb, *call.command_line())
    request = json.dumps([verb, call.arguments, call.options], default=str)
    function = cpu.measure(sys.executable, Path(__file__).with_name("call.py"), request)
    if not command.output or not function.output:
        sys.exit(f"seqct {verb} {' '.join(map(str, call.command_line()))} failed")
    if command.result.get("verdict") == "inconclusive":
        print(f"seqct {verb} was inconclusive: {command.result['reasons']}", file=sys.stderr)
    seconds = function.cpu_seconds - float(function.output)
    return command.cpu_seconds, seconds, max(command.megabytes, function.megabytes)


def _print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verbs", nargs="*", metavar="VERB", help="default: all")
    parser.add_argument("--backend", choices=BACKENDS, help="default: both")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: random")
    given = parser.parse_args()
    backends = [given.backend] if given.backend else list(BACKENDS)
    if "gem5" in backends and (reason := gem5.unavailable()):
        print(f"gem5 did not run: {reason}\n")
        backends.remove("gem5")
    print(f"CPU seconds, and the peak memory of the largest process. Seed {given.seed}.\n")
    _print_row(*_COLUMNS)
    _print_row(*["---"] * 4, *["--:"] * 6)
    tree = str(gem5.tree())
    with tempfile.TemporaryDirectory() as folder:
        for backend in backends:
            # A sign-off also runs on gem5 if it can find it.
            os.environ["GEM5_ROOT"] = tree if backend != DEFAULT.name else os.devnull
            calls_at = functools.partial(_calls, Path(folder), given.seed, backend)
            sized = [calls_at(scale) for scale in _SCALES]
            for name in sized[0]:
                verb = name.split()[0]
                if given.verbs and not {name, verb} & set(given.verbs):
                    continue
                calls = [each[name]() for each in sized]
                command, function, memory = zip(*(_measure(verb, c) for c in calls), strict=True)
                _print_row(
                    f"`{name}`",
                    backend,
                    *(call.size for call in calls),
                    *(f"{seconds:.2f}" for seconds in command + function),
                    *(f"{megabytes:.0f}" for megabytes in memory),
                )


if __name__ == "__main__":
    main()
