"""Prints the slowdown and the leakage of each form of `harden lut`, beside HyCaMi's."""

import subprocess
import tempfile
from pathlib import Path

from seqct.harness.support.summary import table
from seqct.harness.verbs.leakage import Cache, measure
from seqct.mitigations.lut.ciphers import CIPHERS, ORIGINAL, start
from seqct.mitigations.lut.forms import FORMS

_TIMER = (Path(__file__).with_name("timer.c"), "-Wl,--wrap=main")
_SEED = 1
_CASES = 4096


def main() -> None:
    times, bits = [], []
    with tempfile.TemporaryDirectory() as folder:
        for cipher in CIPHERS:
            nanoseconds = {}
            for form in (ORIGINAL, *FORMS):
                binary = cipher.build(form, Path(folder), *_TIMER)
                nanoseconds[form] = float(subprocess.check_output([binary]))
                slowdown = f"{nanoseconds[form] / nanoseconds[ORIGINAL]:.1f}"
                paper = cipher.paper_slowdown.get(form, "")
                times.append((cipher.name, form, nanoseconds[form], slowdown, paper))
                result = measure(start(binary, _SEED), Cache(), _SEED, _CASES)
                cells = (" to ".join(each.cells()) for each in result.bounds)
                bits.append((cipher.name, form, *cells, cipher.paper_bits.get(form, "")))
    print(*table(("cipher", "form", "ns", "slowdown", "Table 3"), times), "", sep="\n")
    header = ("cipher", "form", "acc", "accd", "trace", "time", "pages", "Table 4")
    print(*table(header, bits), sep="\n")


if __name__ == "__main__":
    main()
