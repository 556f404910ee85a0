"""Compiles the kernels, and measures them natively and on the simulated core."""

import functools
import subprocess
from collections.abc import Mapping
from pathlib import Path

from seqct.harness import engine
from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.harness.checking.pairs import report_check, run_check
from seqct.harness.options import Options, StrPath
from seqct.harness.results.result import Verdict
from seqct.harness.support.errors import UsageError
from seqct.harness.support.workers import run_alone

FOLDER = Path(__file__).parent
INCLUDE = f"-I{FOLDER}"


def run(*command: StrPath) -> str:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
    except FileNotFoundError:
        raise UsageError(f"{command[0]} is needed, and is not installed") from None
    if done.returncode:
        raise UsageError(f"{command[0]} ended with status {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def link(kernel: Path, *flags: str) -> Path:
    """A static executable, beside the kernel's C, assembly or object file."""
    elf = kernel.with_suffix(".elf")
    run("gcc", "-O2", "-static", INCLUDE, *flags, kernel, FOLDER / "main.c", "-o", elf)
    return elf


def start(elf: Path, seed: int = 1) -> Victim:
    return Victim(Target(elf=elf, entry="workload", secret=("key",)), seed)


def simulate(victim: Victim, options: Options) -> tuple[int, bytes]:
    """The cycles and the output of one run, with warm caches."""
    if victim.problem:
        raise UsageError(str(victim.problem))
    output = victim.buffer("output")
    trial: engine.Runs = {"inputs": [b""], "outputs": [{"begin": output.start, "end": output.stop}]}
    (result,) = options.tester().measure(victim.program, trial)
    if result["problem"]:
        raise UsageError(f"{victim.target.elf} did not finish: {result['problem']['detail']}")
    return result["counters"]["cycles"], result["outputs"][0]


def verdict(victim: Victim, options: Options, cases: int) -> Verdict:
    """That of `check`, with nothing stored."""
    work = functools.partial(run_check, victim.program, options, cases)
    return report_check(victim, options, None if victim.problem else run_alone(work), None).verdict


def cpu_seconds(programs: Mapping[str, Path], rounds: int) -> dict[str, float]:
    """The least CPU time per run. Taking turns spreads a busy machine's noise over all of them."""
    if len({run(elf) for elf in programs.values()}) != 1:
        raise UsageError(f"the outputs of {', '.join(programs)} differ")
    times = [{n: float(run(elf, "0.003")) for n, elf in programs.items()} for _ in range(rounds)]
    return {name: min(each[name] for each in times) for name in programs}
