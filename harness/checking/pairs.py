"""Runs random pairs on a program of ours, such as a gadget. check.py does more for a user's."""

from collections import Counter

from seqct.harness import engine
from seqct.harness.binary.victim import Victim
from seqct.harness.checking.result import CheckResult
from seqct.harness.checking.sites import sites_of
from seqct.harness.options import Options
from seqct.harness.results.result import Finding, counted, summarise
from seqct.harness.results.store import Store

# Each load can open a wrong path of its own.
_INJECTION_BUDGET: engine.CheckBudget = {
    "instructions": 100_000,
    "fewest_pairs": 3,
    "most_pairs": 240,
}


def budget_for(options: Options, cases: int | None) -> engine.CheckBudget:
    budget = _INJECTION_BUDGET if options.lvi else options.simulator.budgets.check
    if cases:
        budget = {"fewest_pairs": (cases + 1) // 2, "most_pairs": (cases + 1) // 2}
    return budget | {"seed": options.seed}


def run_check(program: engine.Program, options: Options, cases: int | None) -> engine.CheckResult:
    return options.tester().check(program, budget_for(options, cases), None)


def report_check(
    victim: Victim, options: Options, outcome: engine.CheckResult | None, store: Store | None
) -> CheckResult:
    """`outcome` is None if the victim did not start or the simulator died."""
    reported = [victim.problem or Finding.of_crash("the simulator died")] if outcome is None else []
    outcome = outcome or {"tally": {}, "branches": [], "findings": []}
    for site in sites_of(victim, options, outcome["findings"]):
        case = site.case | {"program": victim.program, "traces": outcome["traces"]}
        reported.append(
            store.add(site.finding, options.describe(), case, victim) if store else site.finding
        )
    return CheckResult(
        **options.describe(),
        **summarise(counted(outcome["tally"]), reported),
        elf=str(victim.target.elf),
        entry=victim.target.entry,
        branches=dict(Counter(branch["status"] for branch in outcome["branches"])),
        functions=[],
        out=str(store.folder) if store else None,
    )
