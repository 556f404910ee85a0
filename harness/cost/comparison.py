"""Every design's cost beside what it leaks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from seqct.harness.campaign.batches import SUITES
from seqct.harness.options import Options
from seqct.harness.suites.gadgets import run_gadgets
from seqct.harness.support.summary import table

OBSERVERS = ("full", "caches", "time")
CAVEAT = "These are seqct's models of the published designs, and not their authors' code."


@dataclass(frozen=True)
class Standing:
    design: str
    relative: float  # Its cycles to the baseline's: the geometric mean over the workloads.
    claim: str
    leaks: dict[str, int]  # By observer, the gadgets that leak.
    suites: list[str]  # Those that leak to the full observer.


def compare(options: Options, costs: Mapping[str, float]) -> tuple[list[Standing], list[str]]:
    """Runs the gadgets on each design of `costs`. Also returns what could not be judged."""
    seen = {
        observer: run_gadgets(replace(options, observer=observer), list(costs), SUITES).results
        for observer in OBSERVERS
    }
    standings = []
    for design, cost in costs.items():
        leaking = {
            observer: [each for each in results if each.design == design and each.leaks]
            for observer, results in seen.items()
        }
        claimed = replace(options, design=design).claimed()
        standings.append(
            Standing(
                design,
                round(cost, 4),
                f"{claimed.contract}, {claimed.observer}",
                {observer: len(results) for observer, results in leaking.items()},
                list(dict.fromkeys(each.suite for each in leaking["full"])),
            )
        )
    unjudged = (each for results in seen.values() for each in results)
    return standings, [str(each) for each in unjudged if each.verdict == "inconclusive"]


def lines_of(standings: list[Standing]) -> list[str]:
    rows = (
        [each.design, f"{each.relative:.3f}", *map(str, each.leaks.values()), each.claim]
        for each in standings
    )
    title = "Cycles relative to baseline, and gadgets that leak to each observer"
    return [title, *table(["comparison", "cycles", *OBSERVERS, "claim"], rows), CAVEAT, ""]
