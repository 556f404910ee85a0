"""What the acceptance tests do as a user would: compile a victim, and run the command line."""

import contextlib
import functools
import io
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from seqct.harness import cli
from seqct.harness.backends import gem5

_VICTIMS = Path(__file__).with_name("victims")
_INCLUDE = Path(__file__).parents[2] / "include"
_NO_GEM5 = gem5.unavailable()

COMPILERS = [
    "gcc",
    pytest.param("clang", marks=pytest.mark.skipif(not shutil.which("clang"), reason="no clang")),
]
BACKENDS = [
    "embedded",
    pytest.param("gem5", marks=pytest.mark.skipif(bool(_NO_GEM5), reason=str(_NO_GEM5))),
]


def _scratch() -> Path:
    return Path(tempfile.mkdtemp(dir=os.environ["TEST_TMPDIR"]))


@functools.cache
def build(source: str, entry: str, *flags: str, compiler: str = "gcc") -> Path:
    """An executable whose `main` calls `entry`."""
    elf = _scratch() / entry
    options = ["-O2", "-g", f"-DENTRY={entry}", f"-I{_INCLUDE}", *flags]
    subprocess.run([compiler, *options, _VICTIMS / f"{source}.c", "-o", elf], check=True)
    return elf


def leaking_line(source: str, name: str) -> int:
    lines = (_VICTIMS / f"{source}.c").read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// Leaks: {name}"))


@dataclass(frozen=True)
class Answer:
    status: int
    result: dict[str, Any]
    errors: str

    def has(self, verdict: str) -> dict[str, Any]:
        status = {"pass": 0, "inconclusive": 3}.get(verdict, 1)
        found = (self.status, self.result.get("verdict"))
        assert found == (status, verdict), f"{self.result.get('reasons')} {self.errors}"
        return self.result

    def refuses(self, cause: str) -> None:
        assert self.status == 2, self.errors
        assert cause in self.errors and len(self.errors.splitlines()) == 1, self.errors


def seqct(verb: str, *arguments: object) -> Answer:
    output, errors = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        status = cli.main([verb, "--json", "--jobs=1", f"--out={_scratch()}", *map(str, arguments)])
    return Answer(status, json.loads(output.getvalue() or "{}"), errors.getvalue())


def check(elf: Path, *arguments: object) -> Answer:
    """Checks the function that `elf` is named after."""
    return seqct("check", elf, "--entry", elf.stem, *arguments)
