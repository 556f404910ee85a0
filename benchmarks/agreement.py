"""Runs the same programs and inputs on both backends, under baseline, and compares the verdicts."""

import argparse
import functools
from collections import Counter

from seqct.harness import engine
from seqct.harness.backends.registry import BACKENDS, DEFAULT, REFERENCE
from seqct.harness.options import Options
from seqct.harness.support.summary import table
from seqct.harness.support.workers import run_in_order


def _causes(
    backend: str, given: argparse.Namespace, number: int, as_gem5: bool = False
) -> list[str]:
    options = Options(design="baseline", backend=backend)
    batch: engine.Batch = {"seed": given.seed, "first_program": number, "cases": given.cases}
    settings = options.settings(for_timing=given.stock_microcode and backend == REFERENCE.name)
    settings["core"]["waits_for_carry"] = settings["small_core"]["waits_for_carry"] = as_gem5
    outcome = engine.Tester(settings).fuzz(batch)
    causes = (each["cause"] for each in outcome["findings"].values())
    return sorted(
        f"{c['source']} {c['transmitter']}" if c["kind"] == "violation" else c["kind"]
        for c in causes
    )


def _compare(given: argparse.Namespace, number: int) -> list[list[str]]:
    """On the embedded core, on gem5 and, if they disagree, with gem5's false dependency too."""
    embedded, gem5 = (_causes(backend, given, number) for backend in BACKENDS)
    if bool(embedded) == bool(gem5):
        return [embedded, gem5, []]
    return [embedded, gem5, _causes(DEFAULT.name, given, number, as_gem5=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=2000)
    parser.add_argument("--cases", type=int, default=64, help="for each program")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=Options().jobs)
    parser.add_argument("--list", action="store_true", help="print each disagreement")
    parser.add_argument(
        "--stock-microcode", action="store_true", help="leave gem5 its false dependencies"
    )
    given = parser.parse_args()
    confusion: Counter[tuple[bool, bool]] = Counter()
    only: dict[str, Counter[str]] = {backend: Counter() for backend in BACKENDS}
    traced = 0
    work = functools.partial(_compare, given)
    for number, causes in run_in_order(work, range(given.programs), given.jobs):
        embedded, gem5, as_gem5 = causes or ([], ["crash"], [])
        if bool(embedded) != bool(gem5) == bool(as_gem5):
            traced += 1
            continue
        confusion[bool(embedded), bool(gem5)] += 1
        if bool(embedded) != bool(gem5):
            only["gem5" if gem5 else "embedded"][(embedded or gem5)[0]] += 1
            if given.list:
                print(number, embedded, gem5, flush=True)
    rows = [
        (name, confusion[leaks, True], confusion[leaks, False])
        for name, leaks in (("embedded leaks", True), ("embedded does not", False))
    ]
    print(*table(("", "gem5 leaks", "gem5 does not"), rows), sep="\n")
    agreed = confusion[True, True] + confusion[False, False]
    print(f"Left aside: {traced} on which they agree once `inc` and `dec` wait for the carry flag")
    print(
        f"Agreement: {agreed / confusion.total():.1%}, or {agreed / given.programs:.1%} with those"
    )
    for backend, counts in only.items():
        print(
            f"Only on {backend}:",
            ", ".join(f"{cause} {count}" for cause, count in counts.most_common()),
        )


if __name__ == "__main__":
    main()
