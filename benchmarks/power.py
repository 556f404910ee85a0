"""How soon each engine finds each planted fault, and how well findings minimise."""

import argparse
import statistics
import tempfile
import time

import seqct
from seqct.harness.support.summary import table

_HARDEST = 5


def detections(seeds: range, engine: str, names: list[str]) -> dict[str, list[tuple[float, int]]]:
    """For each fault, the CPU seconds and cases until it is found from each seed."""
    found: dict[str, list[tuple[float, int]]] = {}
    for seed in seeds:
        for name in names:
            for each in seqct.faults(engine=engine, fault=name, seed=seed, jobs=1).results:
                seconds = each.cpu_seconds if each.found else float("inf")
                found.setdefault(each.name, []).append((seconds, each.cases))
    return found


def summary(runs: list[tuple[float, int]]) -> list[str]:
    seconds, cases = zip(*runs, strict=True)
    return [
        f"{statistics.median(cases):,.0f}",
        f"{statistics.median(seconds):.2f}",
        f"{max(seconds):.2f}",
    ]


def minimisation(seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        sizes, seconds = [], []
        for finding in seqct.fuzz(design="baseline", cases=100_000, seed=seed, out=folder).findings:
            start = time.monotonic()
            sizes.append(seqct.minimize(str(finding.path)).instructions or 0)
            seconds.append(time.monotonic() - start)
    print(f"{len(sizes)} findings minimise to a median of {statistics.median(sizes)} instructions,")
    print(f"in a median of {statistics.median(seconds):.2f} s and at most {max(seconds):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    minimisation(given.first_seed)
    at_random = detections(seeds, "random", [""])
    by_difficulty = sorted(
        at_random, key=lambda name: -statistics.median(s for s, _ in at_random[name])
    )
    guided = detections(seeds, "afl", by_difficulty[:_HARDEST])
    columns = ("median cases", "median s", "most s")
    header = ("fault", *columns, *(f"afl {column}" for column in columns))
    rows = (
        [name, *summary(at_random[name]), *(summary(guided[name]) if name in guided else [""] * 3)]
        for name in by_difficulty
    )
    print(*table(header, rows), sep="\n")
