"""The optional parts, for `doctor`. A tool is `ok` only if it has just done a small job."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from seqct.harness.afl import driver
from seqct.harness.backends import gem5
from seqct.harness.backends.gem5_plugin import folder_for
from seqct.harness.host.environments import YOSYS, Environment
from seqct.harness.host.libraries import libraries
from seqct.harness.revizor.client import REVIZOR
from seqct.harness.support.errors import UsageError

_PATIENCE_SECONDS = 60
_C_PROGRAM = '#include <stdio.h>\nint main(void) { return puts("") < 0; }\n'

State = Literal["ok", "missing", "broken", "not yet"]


@dataclass(frozen=True)
class Part:
    name: str
    present: bool  # Whether it works now.
    needed_for: str
    detail: str  # Which one it is, or what is wrong.
    state: State


class _Unusable(Exception):
    def __init__(self, state: State, detail: str) -> None:
        self.state, self.detail = state, detail


def _run(*command: str | Path, text: str = "") -> str:
    """The first line that it prints."""
    try:
        done = subprocess.run(
            command, input=text.encode(), capture_output=True, timeout=_PATIENCE_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _Unusable("broken", str(error)) from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        cause = next((each for each in lines if "cannot" in each), lines[-1] if lines else "")
        raise _Unusable("broken", f"{command[0]} ended with status {done.returncode}: {cause}")
    return done.stdout.decode(errors="replace").strip().partition("\n")[0]


def _program(name: str, package: str) -> str:
    if not (path := shutil.which(name)):
        raise _Unusable("missing", f"install the package {package}")
    return path


def _installed(environment: Environment, program: str) -> Path:
    if not environment.is_installed():
        raise _Unusable("not yet", "installed on first use")
    return environment.program(program)


def _gem5(scratch: Path) -> str:
    binary = gem5.binary()
    plugin = folder_for(gem5.tree(), binary)
    _run(binary, "--quiet", f"--outdir={scratch}", f"--path={plugin}", "-c", "import _cassandra")
    return f"{gem5.version()} at {gem5.tree()}"


def _revizor(_scratch: Path) -> str:
    python = _installed(REVIZOR, "python")
    _run(python, "-I", "-c", "import iced_x86, rvzr.factory, unicorn")
    return str(REVIZOR.folder)


def _afl(_scratch: Path) -> str:
    if problem := libraries()["afl"].problem:
        raise _Unusable("missing", problem)
    if problem := driver.why_it_does_not_run():
        raise _Unusable("broken", problem)
    return libraries()["afl"].version


def _compiler(name: str, scratch: Path) -> str:
    compiler = _program(name, name)
    _run(compiler, "-static", "-xc", "-", "-o", scratch / "program", text=_C_PROGRAM)
    _run(scratch / "program")
    return _run(compiler, "--version")


def _assembler(scratch: Path) -> str:
    assembler = _program("as", "binutils")
    _run(assembler, "--64", "-o", scratch / "code.o", text="lfence\n")
    return _run(assembler, "--version")


def _objcopy(scratch: Path) -> str:
    objcopy = _program("objcopy", "binutils")
    _run(objcopy, "-Ibinary", "-Oelf64-x86-64", __file__, scratch / "data.o")
    return _run(objcopy, "--version")


def _yosys(scratch: Path) -> str:
    yosys = _installed(YOSYS, "yosys")
    (source := scratch / "gate.v").write_text(
        "module m(input a, b, output y); xor(y, a, b); endmodule"
    )
    _run(yosys, "-q", "-p", "techmap; abc -lut 2", source)
    return _run(yosys, "-V")


_TOOLS: dict[str, tuple[str, Callable[[Path], str]]] = {
    "gem5": ("--backend gem5", _gem5),
    "revizor": ("--engine revizor", _revizor),
    "afl++": ("--engine afl", _afl),
    "gcc": ("`harden`, and the software defences in a sign-off", partial(_compiler, "gcc")),
    "clang": ("hardening code for clang", partial(_compiler, "clang")),
    "as": ("Revizor's test cases", _assembler),
    "objcopy": ("embedding traces with `trace`", _objcopy),
    "yosys": ("`harden lut --function`, and the SecLUT forms", _yosys),
}


def _examine(name: str) -> Part:
    use, job = _TOOLS[name]
    try:
        with tempfile.TemporaryDirectory(prefix="seqct-doctor-") as scratch:
            return Part(name, True, use, job(Path(scratch)), "ok")
    except _Unusable as error:
        return Part(name, False, use, error.detail, error.state)
    except UsageError as error:
        return Part(name, False, use, str(error), "missing")


def optional_parts() -> list[Part]:
    with ThreadPoolExecutor() as pool:
        parts = list(pool.map(_examine, _TOOLS))
    for name, each in libraries().items():
        if each.needed_for and name != "afl":
            detail = each.problem or f"{each.version} from {each.origin}"
            state: State = "missing" if each.problem else "ok"
            parts.append(Part(name, not each.problem, each.needed_for, detail, state))
    return parts
