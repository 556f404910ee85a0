"""Runs the same programs and inputs on both backends, under baseline, and compares the verdicts."""

import argparse
import functools
from collections import Counter

from seqct.harness import engine
from seqct.harness.backends.registry import BACKENDS, REFERENCE
from seqct.harness.options import Options
from seqct.harness.support.summary import table
from seqct.harness.support.workers import run_in_order


def _causes(backend: str, given: argparse.Namespace, number: int) -> list[str]:
    options = Options(design="baseline", backend=backend)
    batch: engine.Batch = {"seed": given.seed, "first_program": number, "cases": given.cases}
    settings = options.settings(for_timing=given.stock_microcode and backend == REFERENCE.name)
    outcome = engine.Tester(settings).fuzz(batch)
    causes = (each["cause"] for each in outcome["findings"].values())
    return sorted(
        f"{c['source']} {c['transmitter']}" if c["kind"] == "violation" else c["kind"]
        for c in causes
    )


def _compare(given: argparse.Namespace, number: int) -> list[list[str]]:
    return [_causes(backend, given, number) for backend in BACKENDS]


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
    work = functools.partial(_compare, given)
    for number, both in run_in_order(work, range(given.programs), given.jobs):
        embedded, gem5 = both or ([], ["crash"])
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
    print(f"Agreement: {(confusion[True, True] + confusion[False, False]) / given.programs:.1%}")
    for backend, causes in only.items():
        print(
            f"Only on {backend}:",
            ", ".join(f"{cause} {count}" for cause, count in causes.most_common()),
        )


if __name__ == "__main__":
    main()
