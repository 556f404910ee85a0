"""Tests each published design's own claim, and traces each leak to a resource of the core."""

import argparse
import functools
from collections import Counter

from seqct.harness import engine
from seqct.harness.campaign.batches import Plan
from seqct.harness.options import Options
from seqct.harness.suites.resources import ALL_NEUTRAL, NEUTRAL
from seqct.harness.support.summary import table
from seqct.harness.support.workers import run_in_order

_DESIGNS = ("delay-on-miss", "invisispec", "cleanupspec", "speclfb", "stt", "ghostminion")
_PROGRAMS_PER_TASK = 64
_CAUSES = (*NEUTRAL, "several", "untraced")


def _cause_of(design: str, finding: engine.Finding) -> str:
    """The first resource without which the pair does not leak."""
    for name, core in (NEUTRAL | {"several": ALL_NEUTRAL}).items():
        if not Options(design=design, core=core).claimed().tester().replay(finding)["findings"]:
            return name
    return "untraced"


def _trace(design: str, neutral: bool, seed: int, programs: range) -> Counter[str]:
    options = Options(design=design, core=ALL_NEUTRAL if neutral else {}).claimed()
    batch: engine.Batch = {
        "seed": seed,
        "cases": engine.catalogue()["cases_per_program"],
        "features": Plan().on(options).features,
        "models_every_case": False,
    }
    tester, counts = options.tester(), Counter[str]()
    # A batch keeps one finding of each kind, so each has one program.
    for number in programs:
        outcome = tester.fuzz(batch | {"first_program": number})
        counts["effective cases"] += outcome["tally"]["effective_cases"]
        counts["leaking programs"] += outcome["tally"]["leaking_programs"]
        for finding in outcome["findings"].values():
            counts[cause := _cause_of(design, finding)] += 1
            if cause == "untraced":
                print(f"{design}: program {number} has a finding that is not traced", flush=True)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=_DESIGNS)
    parser.add_argument("--cases", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=16)
    parser.add_argument("--neutral", action="store_true", help="with every resource neutralised")
    parser.add_argument("--jobs", type=int, default=Options().jobs)
    given = parser.parse_args()
    programs = range(given.cases // engine.catalogue()["cases_per_program"])
    tasks = [programs[first:][:_PROGRAMS_PER_TASK] for first in programs[::_PROGRAMS_PER_TASK]]
    columns, rows = ("effective cases", "leaking programs", *_CAUSES), []
    for design in given.designs:
        work = functools.partial(_trace, design, given.neutral, given.seed)
        total = Counter[str]()
        for _, counts in run_in_order(work, tasks, given.jobs):
            assert counts is not None, "the simulator died"
            total += counts
        rows.append([design, *(f"{total[column]:,}" for column in columns)])
    print(*table(("design", *columns), rows), sep="\n")


if __name__ == "__main__":
    main()
