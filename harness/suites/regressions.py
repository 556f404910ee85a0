"""Each planted fault has a minimised finding in gadgets/faults that shows it at once."""

import functools
from dataclasses import dataclass, replace

from seqct.harness import engine
from seqct.harness.checking.pairs import report_check, run_check
from seqct.harness.checking.result import CheckResult
from seqct.harness.options import Options
from seqct.harness.results.store import Store
from seqct.harness.suites.gadgets import FOLDER, Gadget
from seqct.harness.support.workers import run_in_order

_CASES = 4000
# Some faults also need luck with the profile inputs, which are drawn once for each attempt.
_ATTEMPTS = 8


@dataclass(frozen=True)
class Detection:
    name: str
    found: bool
    cases: int
    description: str
    design: str
    trigger: str


def run_regression(options: Options, store: Store | None = None) -> CheckResult:
    """Of the fault that `options` plants."""
    victim = Gadget.read(FOLDER / "faults" / f"{options.fault}.S").victim(options.seed)
    for attempt in range(_ATTEMPTS):
        seeded = replace(options, seed=(options.seed + attempt) % 2**64)
        result = report_check(victim, options, run_check(victim.program, seeded, _CASES), store)
        if result.findings:
            break
    return result


def _detect(seed: int, fault: engine.Fault) -> tuple[bool, int]:
    result = run_regression(Options(fault=fault["name"], seed=seed))
    return any(each.caused_by_fault for each in result.findings), result.cases


def detections(options: Options) -> list[Detection]:
    """Plants every fault in turn, on the embedded core."""
    work = functools.partial(_detect, options.seed)
    return [
        Detection(
            each["name"],
            *(seen or (False, 0)),
            each["description"],
            each["design"],
            each["trigger"],
        )
        for each, seen in run_in_order(work, engine.catalogue()["faults"], options.jobs)
    ]
