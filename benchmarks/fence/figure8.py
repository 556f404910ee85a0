"""The overhead of each way of fencing, as in Figure 8 of the LVI paper."""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from seqct.harness.options import Options
from seqct.harness.support.summary import table
from seqct.mitigations.fence.variants import VARIANTS, build_variant
from seqct.workloads.kernels import build

KERNELS = ("aes", "rsa_sign", "rsa_verify", "ecdh", "ghash", "sha256", "sha512")


def _costs(programs: dict[str, Path], simulated: bool, rounds: int) -> dict[str, float]:
    if not simulated:
        return build.cpu_seconds(programs, rounds)
    options = Options(design="baseline")
    return {name: build.simulate(build.start(elf), options)[0] for name, elf in programs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=KERNELS, metavar="KERNEL")
    parser.add_argument("--simulated", action="store_true", help="count the embedded core's cycles")
    parser.add_argument("--rounds", type=int, default=9, help="native timings of each program")
    arguments = parser.parse_args()
    names = [name for name, variant in VARIANTS.items() if shutil.which(variant.compiler)]
    hardened = [name for name in names if name != VARIANTS[name].compiler]
    ratios = {}
    with tempfile.TemporaryDirectory() as folder:
        for kernel in arguments.kernels:
            programs = {name: build_variant(kernel, name, Path(folder)) for name in names}
            costs = _costs(programs, arguments.simulated, arguments.rounds)
            ratios[kernel] = [costs[name] / costs[VARIANTS[name].compiler] for name in hardened]
    columns = zip(*ratios.values(), strict=True)
    ratios["geometric mean"] = [statistics.geometric_mean(column) for column in columns]
    rows = ([kernel, *(f"{ratio - 1:.0%}" for ratio in row)] for kernel, row in ratios.items())
    print(*table(["overhead", *hardened], rows), sep="\n")


if __name__ == "__main__":
    main()
