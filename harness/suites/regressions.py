"""Each planted fault has a short program in gadgets/faults that shows it at once."""

import functools
from dataclasses import dataclass, replace

from seqct.harness import engine
from seqct.harness.campaign.faults import plantable
from seqct.harness.checking.pairs import report_check, run_check
from seqct.harness.checking.result import CheckResult
from seqct.harness.core import small_core
from seqct.harness.options import Options
from seqct.harness.results.store import Store
from seqct.harness.suites.gadgets import FOLDER, Gadget
from seqct.harness.support.workers import run_in_order

# Some faults also need luck with the profile inputs, which are drawn once for each attempt, and
# some need the small core.
_ATTEMPTS = [(cases, small) for cases in (288, 288, *[4000] * 7) for small in (False, True)]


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
    for attempt, (cases, small) in enumerate(_ATTEMPTS):
        tried = replace(options, core=[small_core(), options.core_parameters]) if small else options
        seeded = replace(tried, seed=(options.seed + attempt) % 2**64)
        outcome = run_check(victim.program, seeded, cases)
        if any(each["cause"]["caused_by_fault"] for each in outcome["findings"]):
            break
    return report_check(victim, tried, outcome, store)


def _detect(seed: int, fault: engine.Fault) -> tuple[bool, int]:
    result = run_regression(Options(fault=fault["name"], seed=seed))
    return any(each.caused_by_fault for each in result.findings), result.cases


def detections(options: Options) -> list[Detection]:
    """Plants in turn every fault that this host can expose, on the embedded core."""
    work = functools.partial(_detect, options.seed)
    return [
        Detection(
            each["name"],
            *(seen or (False, 0)),
            each["description"],
            each["design"],
            each["trigger"],
        )
        for each, seen in run_in_order(work, plantable(), options.jobs)
    ]
