"""Times `check` beside Valgrind's Memcheck on one binary. Needs valgrind and libsodium-dev."""

import subprocess
import tempfile
from pathlib import Path

from seqct.benchmarks import cpu

_SOURCE = Path(__file__).with_suffix(".c")
_SIGNATURES = (1, 10, 210)  # Of about 240,000 instructions each.
_CPU = "x86-64-v3"


def main() -> None:
    print("| Signatures | Memcheck | `--software-only` | Whole check |\n|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "sign")
        for count in _SIGNATURES:
            compiler = ["gcc", "-O2", f"-DSIGNATURES={count}", _SOURCE, "-lsodium", "-o", binary]
            subprocess.run(list(map(str, compiler)), check=True)
            memcheck = cpu.measure("valgrind", binary).cpu_seconds
            cells = [str(count), f"{memcheck:.2f} s"]
            for options in (["--software-only"], []):
                usage = cpu.seqct("check", binary, "--entry", "main", "--cpu", _CPU, *options)
                seconds = usage.cpu_seconds
                cells.append(
                    f"{seconds:.2f} s ({seconds / memcheck:.1f}x), {usage.result['verdict']}"
                )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
