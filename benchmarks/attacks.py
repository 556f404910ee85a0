"""The share of bytes that each attack recovers of 20 random secrets, for each design and backend.

Run it with `tools/python benchmarks/attacks.py`.
"""

import argparse
import os

from seqct.attacks.run import SUITES, run_attacks
from seqct.harness.backends.registry import BACKENDS, DEFAULT
from seqct.harness.options import Options


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def measure(options: Options, designs: list[str], suites: list[str], secrets: int) -> None:
    for design in designs:
        started = cpu_seconds()
        result = run_attacks(options, [design], suites, secrets)
        # gem5 outlives the workers that start it, so its time is not among their children's.
        cost = f", {cpu_seconds() - started:.1f} CPU s" if options.simulator is DEFAULT else ""
        print(f"{design} on {options.backend}: {result.verdict}{cost}")
        for each in result.results:
            print(
                f"  {each.name:30}{each.bytes_recovered:5} of {each.bytes_total}"
                f"{each.bytes_recovered / each.bytes_total:8.1%}"
                f"  expected {'a leak' if each.expected else 'chance'}  {each.problem or ''}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=BACKENDS, action="append", help="default: both")
    parser.add_argument("--design", action="append", help="default: all that the backend has")
    parser.add_argument("--suite", choices=SUITES, action="append", help="default: all")
    parser.add_argument("--secrets", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=Options().jobs)
    arguments = parser.parse_args()
    for backend in arguments.backend or BACKENDS:
        if reason := BACKENDS[backend].unavailable():
            print(f"gem5 did not run: {reason}")
            continue
        designs = arguments.design or BACKENDS[backend].designs
        options = Options(backend=backend, jobs=arguments.jobs)
        measure(options, designs, arguments.suite or list(SUITES), arguments.secrets)


if __name__ == "__main__":
    main()
