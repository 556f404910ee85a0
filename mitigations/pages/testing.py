"""What the tests of `harden pages` share."""

import shutil
from pathlib import Path
from typing import Any

import pytest

from seqct.harness.options import Options
from seqct.mitigations.pages.harden import Oblivious, harden
from seqct.workloads.kernels import build

TESTDATA = Path(__file__).parent / "testdata"
HEAD = '#include "kernel.h"\nint prepare(void) { return 64; }\n'
_WARNINGS = ("-Wall", "-Wextra", "-Werror", "-Wno-parentheses", "-Wno-unknown-pragmas")
_DECLARATIONS = (
    "int key, *pointer, open(void); extern const int table[9]; "
    "void *memcpy(void *, const void *, unsigned long);"
)


def verdict(elf: Path, cases: int = 16) -> str:
    return build.verdict(build.start(elf), Options(contract="page-seq"), cases)


def harden_and_compare(
    folder: Path, text: str, compiler: str = "gcc -O2", **options: Any
) -> tuple[Oblivious, Path, Path]:
    """The result and both programs, once they have given the same output."""
    if not shutil.which(compiler.split()[0]):
        pytest.skip("clang is not installed")
    source, output, compiled = (folder / name for name in ("in.c", "out.c", "out.o"))
    source.write_text(text)
    result = harden(source, output=output, flags=[build.INCLUDE], **options)
    build.run(*compiler.split(), *_WARNINGS, build.INCLUDE, "-c", output, "-o", compiled)
    before, after = folder / "in.elf", folder / "out.elf"
    for kernel, elf in ((source, before), (compiled, after)):
        build.run(
            "gcc", "-O2", "-static", build.INCLUDE, kernel, TESTDATA / "many_keys.c", "-o", elf
        )
    assert build.run(after) == build.run(before)
    return result, before, after


def methods(result: Oblivious) -> set[str]:
    return {each.method for each in result.branches}


def hardened(folder: Path, text: str, **options: Any) -> Oblivious:
    """`text` starts on line 2."""
    (folder / "in.c").write_text(f"{_DECLARATIONS}\n{text}")
    options.setdefault("secret", "key")
    return harden(folder / "in.c", output=folder / "out.c", **options)
