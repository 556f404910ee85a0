"""The command line. It only parses and prints: the verbs are functions of the `seqct` package."""

import argparse
import gc
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import seqct
from seqct.harness.support.errors import UsageError
from seqct.harness.support.streams import tolerate_lost_output
from seqct.harness.support.summary import printable, to_json

_EXIT_STATUS = {"pass": 0, "violation": 1, "not-constant-time": 1, "inconclusive": 3}
_BAD_USAGE = 2
_INTERNAL_ERROR = 3
_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def _add_shared(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("shared options").add_argument
    add("--design", metavar="NAME", help="default cassandra+stl; `doctor` lists them")
    add("--backend", metavar="NAME", help="embedded (default) or gem5")
    add("--contract", metavar="NAME", help="OBSERVATION-EXECUTION, default ct-seq")
    add("--observer", metavar="NAME", help="default: the strongest; `doctor` lists them")
    add("--trace-procedure", metavar="NAME", help="taint (default), or paper for Algorithm 2")
    add("--fault", metavar="NAME", help="plant a fault in the defence; `doctor` lists them")
    add("--lvi", action="store_true", help="let the attacker inject values into faulting loads")
    add("--btu-entries", type=int, metavar="N", help="default 16")
    add("--btu-associativity", type=int, metavar="N", help="default: fully associative")
    add("--core", action="append", metavar="KEY=VALUE", help="or FILE.toml; `doctor` lists keys")
    add("--seed", type=int, metavar="N", help="default 1")
    add("--jobs", type=int, metavar="N", help="default: all cores")
    add("--out", metavar="DIR", help="default: a new folder under seqct-out")


def _add_target(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    buffer: dict[str, Any] = {"action": "append", "metavar": "SYMBOL[+OFFSET][:BYTES]"}
    add("elf", metavar="ELF", help="an x86-64 executable, or a target .toml")
    add("--entry", metavar="FUNCTION", help="the function to observe; default main")
    add("--secret", **buffer, help="differs within a pair of inputs; repeatable")
    add("--bystander", **buffer, help="a secret that the entry is not meant to use; repeatable")
    add("--public", **buffer, help="the attacker's, equal within a pair; =MIN..MAX bounds it")
    add("--public-randomness", action="store_true", help="what the code draws is not secret")
    add("--allow-read", action="append", metavar="PATH", help="a file or folder for start-up")
    add("--crypto", action="append", metavar="GLOB", help="crypto functions; default: all")
    add("--cpu", action="append", metavar="NAME", help="x86-64, or its -v2, -v3 or -v4; repeatable")
    add("--max-instructions", type=int, metavar="N", help="for one run; default 100,000,000")


_RETURNS: dict[str, Any] = {
    "metavar": "FORM",
    "help": "of a fenced return: jump (default) or guarded",
}


def _add_harden(parser: argparse.ArgumentParser) -> None:
    defences = parser.add_subparsers(dest="defence", required=True, metavar="DEFENCE")

    def defence(name: str, job: str, source: str) -> Callable[..., object]:
        sub = defences.add_parser(
            name, help=job, description=job, argument_default=argparse.SUPPRESS
        )
        sub.add_argument("source", metavar=source)
        sub.add_argument("-o", dest="output", required=True, metavar="OUT", help="the replacement")
        sub.add_argument("--json", action="store_true", help="print the result as one JSON object")
        return sub.add_argument

    names: dict[str, Any] = {"action": "append", "metavar": "NAME"}
    flags: dict[str, Any] = {
        "action": "append",
        "metavar": "FLAG",
        "help": "such as --cflag=-Iinclude",
    }
    add = defence("lut", "make table look-ups or whole functions constant time", "FILE.c")
    add("--table", **names, help="repeatable")
    add("--function", **names, help="a pure function to turn into a circuit; repeatable")
    add("--form", metavar="NAME", help="scan (default), lines, seclut-6 or seclut-8")
    add("--cflag", dest="cflags", **flags)
    add = defence("pages", "make the sequence of pages independent of secrets", "FILE.c")
    add("--table", **names, help="repeatable")
    add("--secret", **names, help="a variable or parameter that decides branches; repeatable")
    add("--public", **names, help="a variable or parameter that is not secret; repeatable")
    add("--no-optimise", dest="optimise", action="store_false", help="multiplex everything")
    add("--cflag", dest="flags", **flags)
    add = defence("fence", "fence loads and branches against load value injection", "FILE.s")
    add("--mode", metavar="NAME", help="full (default), every-load or return-only")
    add("--returns", **_RETURNS)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="seqct",
        description="Tests whether a processor design keeps constant-time code secret.",
        epilog="Exit status: 0 pass, 1 a leak, 2 bad input, 3 inconclusive.",
    )
    verbs = top.add_subparsers(dest="verb", required=True, metavar="VERB")

    def verb(name: str, job: str, shared: bool = True) -> argparse.ArgumentParser:
        # An option that is not given is left out, so that defaults are written once, in Python.
        sub = verbs.add_parser(name, help=job, description=job, argument_default=argparse.SUPPRESS)
        sub.add_argument("--json", action="store_true", help="print the result as one JSON object")
        if shared:
            _add_shared(sub)
        return sub

    suites: dict[str, Any] = {
        "metavar": "LIST",
        "help": "of v1,v2,rsb,v4,redirect,interference; default all",
    }
    engines: dict[str, Any] = {"metavar": "NAME", "help": "random (default), afl or revizor"}
    config: dict[str, Any] = {"metavar": "FILE.yaml", "help": "a Revizor configuration"}
    signoff = verb("signoff", "gadgets, a campaign and real crypto code: one report, one verdict")
    signoff.add_argument("policy", nargs="?", metavar="POLICY.toml", help="default: built in")

    fuzz = verb("fuzz", "test a design on random programs")
    fuzz.add_argument("--suite", **suites)
    fuzz.add_argument("--engine", **engines)
    fuzz.add_argument("--cpu", metavar="NAME", help="the newest to write for; default: the host's")
    fuzz.add_argument("--cases", type=int, metavar="N", help="default 100,000")
    fuzz.add_argument("--time", type=float, metavar="SECONDS", help="stop after this long")
    fuzz.add_argument("--resume", action="store_true", help="carry on the campaign in --out")
    fuzz.add_argument("--cluster", metavar="ADDRESS", help="of a Dask scheduler")
    fuzz.add_argument("--test-case", action="append", metavar="FILE.asm", help="a Revizor program")
    fuzz.add_argument("--config", **config)
    fuzz.add_argument("--dump", metavar="DIR", help="write each program there, as assembly")

    faults = verb("faults", "plant each known fault in the defence, and fuzz for it")
    faults.add_argument("--engine", **engines)
    faults.add_argument("--cases", type=int, metavar="N", help="at most this many for each fault")
    faults.add_argument(
        "--time", type=float, metavar="SECONDS", help="of CPU for each; default 120"
    )

    check = verb("check", "test a function of your own binary")
    _add_target(check)
    check.add_argument("--cases", type=int, metavar="N", help="default: by the function's length")
    check.add_argument("--software-only", action="store_true", help="only: is it constant time?")
    check.add_argument("--protect", action="store_true", help="list what Ghost Thread must cover")
    check.add_argument("--traces", metavar="FILE", help="from `trace`; default: embedded or fresh")
    check.add_argument("--mode", metavar="NAME", help="which mode of those traces")

    trace = verb("trace", "analyse branches and write Cassandra traces")
    _add_target(trace)
    trace.add_argument("--mode", action="append", metavar="NAME:SYMBOL=VALUE", help="repeatable")

    evaluate = verb("evaluate", "cycles, power and area of each design on the crypto workloads")
    evaluate.add_argument("--workload", action="append", metavar="LIBRARY/NAME", help="repeatable")
    evaluate.add_argument(
        "--study",
        action="append",
        metavar="NAME",
        help="designs, mixes, btu-size, context-switches, comparison (all by default), first-call",
    )

    leakage = verb("leakage", "bits that a function leaks to each cache and page attacker")
    _add_target(leakage)
    for option, text in {
        "--cases": "secrets to try; default: by the function's length",
        "--cache-bytes": "default 32768",
        "--ways": "default 8",
        "--line-bytes": "default 64",
        "--hit-cycles": "default 4",
        "--miss-cycles": "default 200",
    }.items():
        leakage.add_argument(option, type=int, metavar="N", help=text)

    verb("gadgets", "run the gadget suites on every design").add_argument("--suite", **suites)
    attack = verb("attack", "run proofs of concept that recover a secret, on every design")
    attack.add_argument("name", nargs="?", metavar="NAME", help="an attack or a suite; default all")
    attack.add_argument(
        "--secret-hex", metavar="HEX", help="default: 16 random bytes from the seed"
    )
    replay = verb("replay", "reproduce a stored finding")
    replay.add_argument("finding", metavar="FINDING", help="its folder, or a Revizor test case")
    replay.add_argument("--inputs", nargs="+", metavar="FILE.bin", help="for a Revizor test case")
    replay.add_argument("--config", **config)
    replay.add_argument("--diff", action="store_true", help="show the two runs side by side")
    replay.add_argument("--pipeline", metavar="FILE", help="write a Konata log of each run")
    verb("minimize", "shrink a stored finding").add_argument("finding", metavar="FINDING")
    verify = verb("verify", "list the instructions of a binary that LVI fencing leaves open", False)
    verify.add_argument("elf", metavar="ELF", help="an object file, executable or shared library")
    verify.add_argument("--function", action="append", metavar="GLOB", help="default: all")
    verify.add_argument("--returns", **_RETURNS)
    _add_harden(verb("harden", "software defences", False))
    report = verb("report", "render stored results again", False)
    report.add_argument("folder", metavar="DIR")
    report.add_argument("--against", metavar="DIR", help="list new, fixed and unchanged findings")
    verb("doctor", "show what is installed, and what can be chosen", False)
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    tolerate_lost_output()
    # Imports make many objects and little garbage.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    options = vars(parser().parse_args(arguments))
    verb, as_json = options.pop("verb"), options.pop("json", False)
    if verb not in ("report", "doctor", "harden", "verify"):
        options["progress"] = True
    # Importing numpy would start a thread for each core, which spins. No verb multiplies matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        result = getattr(seqct, verb)(**options)
        _print(result, as_json)
    except UsageError as error:
        print(f"seqct: {error}", file=sys.stderr)
        return _BAD_USAGE
    except MemoryError:
        print("seqct: out of memory", file=sys.stderr)
        return _INTERNAL_ERROR
    except KeyboardInterrupt:
        print("seqct: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except Exception:
        # Python's own status for this is 1, which would read as a violation.
        sys.excepthook(*sys.exc_info())
        return _INTERNAL_ERROR
    return _EXIT_STATUS[getattr(result, "verdict", "pass")]


def _print(result: Any, as_json: bool) -> None:
    if as_json:
        sys.stdout.write(to_json(result))
    else:
        print(*map(printable, result.lines()), sep="\n")
