"""The overhead of `harden pages` on table ciphers and on exponentiation."""

import argparse
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.options import Options
from seqct.harness.support.summary import table
from seqct.mitigations.pages.harden import harden
from seqct.workloads.kernels import build


@dataclass(frozen=True)
class Case:
    kernel: str
    tables: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    optimise: bool = True
    rows: str = ""  # Added to the row of each read of Whirlpool's table.


_AES = ("sbox", "te0", "te1", "te2", "te3")
CASES = {
    "aes": Case("aes", _AES),
    "whirlpool": Case("whirlpool", ("circulant",)),
    "whirlpool-counted-rows": Case("whirlpool", ("circulant",), rows="i"),
    "whirlpool-secret-rows": Case("whirlpool", ("circulant",), rows="in[i]"),
    "aes-unoptimised": Case("aes", _AES, optimise=False),
    "ecdh": Case("ecdh", secrets=("key",)),
    "ecdh-unoptimised": Case("ecdh", secrets=("key",), optimise=False),
}


def _measure(case: Case, folder: Path, rounds: int) -> list[str]:
    text = (build.FOLDER / f"{case.kernel}.c").read_text()
    # Only the file itself is rewritten, so the arithmetic has to be in it.
    text = text.replace('#include "montgomery.h"', (build.FOLDER / "montgomery.h").read_text())
    if case.rows:
        text = re.sub(r"circulant\[([0-7])\]", rf"circulant[(\1 + {case.rows}) & 7]", text)
    source, output = folder / "plain.c", folder / "hardened.c"
    source.write_text(text)
    harden(
        source,
        output=output,
        flags=[build.INCLUDE],
        optimise=case.optimise,
        table=case.tables,
        secret=case.secrets,
    )
    programs = {"plain": build.link(source), "hardened": build.link(output)}
    seconds = build.cpu_seconds(programs, rounds)
    baseline, paged = Options(design="baseline"), Options(contract="page-seq")
    plain, hardened = (build.simulate(build.start(elf), baseline)[0] for elf in programs.values())
    victims = (build.start(elf) for elf in programs.values())
    return [
        f"{seconds['hardened'] / seconds['plain'] - 1:.0%}",
        f"{hardened / plain - 1:.0%}",
        *(build.verdict(victim, paged, 4) for victim in victims),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE")
    parser.add_argument("--rounds", type=int, default=15, help="native timings of each program")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [[n, *_measure(CASES[n], Path(folder), arguments.rounds)] for n in arguments.cases]
    print(*table(["case", "CPU time", "cycles", "page-seq before", "after"], rows), sep="\n")


if __name__ == "__main__":
    main()
