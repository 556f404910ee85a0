"""Speed beside the peers, in one run: tools/python benchmarks/speed.py [PART...]."""

import sys
from collections.abc import Callable

from seqct.benchmarks import cpu
from seqct.harness import engine
from seqct.harness.backends import gem5
from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.harness.cost.timing import WORKLOADS
from seqct.harness.options import Options
from seqct.harness.revizor import client

_PROGRAMS, _INPUTS = 60, 50
# With Revizor's instrumentation, these settings give programs of about 64 instructions.
_REVIZOR = {"program_size": 36, "avg_mem_accesses": 12}


def campaign() -> None:
    usage = cpu.seqct("fuzz", "--cases", 1_000_000, "--seed", 8, "--jobs", 1)
    small = cpu.seqct("fuzz", "--cases", 100_000, "--seed", 8, "--jobs", 1)
    both = cpu.seqct("fuzz", "--cases", 1_000_000, "--seed", 8, "--jobs", 2)
    theirs = client.ask(_REVIZOR, "benchmark", programs=_PROGRAMS, inputs=_INPUTS)
    codes = list(map(bytes.fromhex, theirs["code"]))
    length = sum(len(engine.disassemble(code, 0)) for code in codes) / _PROGRAMS
    programs = [engine.link_revizor_code(code) for code in codes]
    ours = sum(Options().tester().time_model(each, _INPUTS) for each in programs)
    peer, model = _PROGRAMS * _INPUTS / theirs["seconds"], _PROGRAMS * _INPUTS / ours
    rate = usage.result["cases"] / usage.cpu_seconds
    print(f"Revizor's model: {peer:,.0f} traces per CPU second, {length:.0f} instructions each")
    print(f"Our model, on the same programs: {model:,.0f} ({model / peer:.0f}x)")
    print(
        f"A default campaign: {rate:,.0f} cases per CPU second ({rate / peer:.0f}x),",
        f"{usage.result['mean_instructions']} instructions each",
    )
    repeated = usage.result["counts"]["repeated_cases"] / usage.result["cases"]
    print(f"Of those cases, {repeated:.0%} took their input's steps and were not timed again")
    print(f"Two jobs: {usage.result['seconds'] / both.result['seconds']:.2f}x one")
    print(f"Largest process: {small.megabytes:.0f} MB; at 10x the cases, {usage.megabytes:.0f} MB")


def core() -> None:
    for name in ("chacha20", "sha256", "aes_ct", "c25519"):
        program = Victim(Target.load(WORKLOADS / f"bearssl/{name}.toml"), 1).program
        runs = Options().tester().measure(program, {"inputs": [b""] * 3})
        rate = sum(run["instructions"] for run in runs) / sum(run["cpu_seconds"] for run in runs)
        print(f"The core on {name}: {rate / 1e6:.1f} million instructions per CPU second")


def on_gem5() -> None:
    if reason := gem5.unavailable():
        print(f"gem5 did not run: {reason}")
        return
    alone = cpu.seqct("fuzz", "--backend", "gem5", "--cases", 6400, "--seed", 8, "--jobs", 1)
    rate = alone.result["cases"] / alone.cpu_seconds
    core = Options(backend="gem5").settings()["core"]

    def simulate(elf: object) -> float:
        return cpu.measure(*gem5.model_command(core, "baseline", "", elf, outdir=".")).cpu_seconds

    start = min(simulate(WORKLOADS.parent / "gadgets/v1/secret_in_register.elf") for _ in range(3))
    print(f"gem5: {rate:,.0f} cases per CPU second, {rate * start:.0f}x a process per case")
    target = Target.load(WORKLOADS / "bearssl/c25519.toml")
    length = engine.length_of(Victim(target, 1).program)
    rate = length / (simulate(target.elf) - start)
    print(f"gem5 on c25519: {rate / 1e6:.2f} million instructions per CPU second")


# Revizor's bridge stays running, and `cpu.measure` waits for every child, so its part comes last.
_PARTS: dict[str, Callable[[], None]] = {
    "core": core,
    "gem5": on_gem5,
    "campaign": campaign,
}

if __name__ == "__main__":
    for part, run in _PARTS.items():
        if part in (sys.argv[1:] or _PARTS):
            run()
