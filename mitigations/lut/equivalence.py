"""Compiles generated lookups, and runs each on every index."""

import array
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seqct.mitigations.tables.compiler import gcc


@dataclass(frozen=True)
class Claim:
    function: str
    first: int  # The index of `values[0]`.
    values: Sequence[int]
    element_size: int


def require_equivalent(code: str, claims: Sequence[Claim]) -> None:
    """A difference is a fault in seqct or Yosys, so it is not a UsageError."""
    loops = "".join(
        f"for (i = 0; i < {len(each.values)}; ++i) put({each.function}({each.first} + i));\n"
        for each in claims
    )
    program = (
        f"#include <stdio.h>\n{code}"
        "static void put(unsigned long value) { fwrite(&value, 8, 1, stdout); }\n"
        f"int main(void) {{ unsigned long i;\n{loops}return 0; }}\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "lookups")
        gcc("-O1", "-x", "c", "-", "-o", binary, text=program.encode())
        results = iter(array.array("Q", subprocess.check_output([binary])))
    for each in claims:
        for index, expected in enumerate(each.values, each.first):
            if (actual := next(results) % (1 << 8 * each.element_size)) != expected:
                raise RuntimeError(f"{each.function}({index}) is {actual:#x}, not {expected:#x}")
