"""Prints the slowdown of AES-256 in the default form, for each compiler and level."""

import itertools
import shutil
import tempfile
from pathlib import Path

from seqct.harness.support.summary import table
from seqct.mitigations.lut.ciphers import CIPHERS, ORIGINAL
from seqct.mitigations.lut.forms import DEFAULT_FORM
from seqct.workloads.kernels.build import run

_TIMER = (Path(__file__).with_name("timer.c"), "-Wl,--wrap=main")


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for compiler, level in itertools.product(filter(shutil.which, ("gcc", "clang")), "0123"):
            before, after = (
                float(run(CIPHERS[0].build(form, Path(folder), f"-O{level}", *_TIMER, cc=compiler)))
                for form in (ORIGINAL, DEFAULT_FORM)
            )
            rows.append((compiler, f"-O{level}", before, after, f"{after / before:.1f}"))
    print(*table(("compiler", "level", "original ns", "hardened ns", "slowdown"), rows), sep="\n")


if __name__ == "__main__":
    main()
