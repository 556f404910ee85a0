"""Finds the user's gem5, and says how to start it with our plug-in."""

import functools
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from seqct.harness import engine
from seqct.harness.backends.gem5_plugin import CONFIGS, folder_for
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import read_file

SUPPORTED = ("24.0.", "24.1.")
_RELEASES = " or ".join(f"{each}x" for each in SUPPORTED)
_PACKAGE = Path(__file__).parents[2]
_MANUAL = "see https://www.gem5.org/documentation/general_docs/building"


def tree() -> Path:
    return Path(os.environ.get("GEM5_ROOT") or Path.home() / "gem5").absolute()


def version() -> str:
    source = tree() / "src/base/version.cc"
    match = source.is_file() and re.search(r'gem5Version = "(.*)"', source.read_text())
    return match[1] if match else "unknown"


def binary() -> Path:
    """Raises UsageError with the reason why gem5 cannot be used."""
    candidates = (tree() / "build" / name / "gem5.opt" for name in ("X86", "ALL"))
    found = next(filter(Path.is_file, candidates), None)
    if not found:
        raise UsageError(
            f"gem5 is not built at {tree()}: set GEM5_ROOT to a gem5 {_RELEASES} tree that has "
            f"build/X86/gem5.opt ({_MANUAL})"
        )
    if not version().startswith(SUPPORTED):
        raise UsageError(f"gem5 at {tree()} is version {version()}, and seqct needs {_RELEASES}")
    folder_for(tree(), found)
    # A worker would not remove it, so it is made before any is forked.
    _scratch()
    return found


def unavailable() -> str | None:
    """Why gem5 cannot be used, if it cannot."""
    try:
        binary()
    except UsageError as error:
        return str(error)
    return None


def command(
    script: str, core: Mapping[str, object], *arguments: object, outdir: object = None
) -> list[str]:
    output = [f"--outdir={outdir}"] if outdir else [f"--outdir={_scratch().name}", *_NO_FILES]
    gem5 = binary()
    paths = [f"--path={folder}" for folder in (CONFIGS, folder_for(tree(), gem5))]
    start = [gem5, "--quiet", *output, *paths, CONFIGS / script]
    return [*map(str, start), json.dumps(core), *map(str, arguments)]


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """For citations.bib, which no option keeps gem5 from writing."""
    return tempfile.TemporaryDirectory(prefix="seqct-gem5-")


_NO_FILES = [
    f"--stats-file={os.devnull}",
    "--dump-config=",
    "--json-config=",
    "--dot-config=",
    "--listener-mode=off",
]


def script_digest(design: str) -> str:
    """Empty for a design of ours."""
    return hashlib.sha256(read_file(Path(design))).hexdigest() if design.endswith(".py") else ""


def stamp(design: str) -> str:
    """Changes when gem5 is rebuilt, or a design of the user's own is edited."""
    status = binary().stat()
    return f"{status.st_size}-{int(status.st_mtime)}-{script_digest(design)}"


def model_command(core: engine.CoreConfig, *arguments: object, outdir: object) -> list[str]:
    """For a stand-alone model. `arguments` are the design, the traces and the program's."""
    described = {**core, "cpuid": {"features": engine.catalogue()["cpuid_features"]}}
    return command("simulate.py", described, *arguments, outdir=outdir)


def server_commands(rest: engine.Settings, design: str) -> engine.Settings:
    # A running gem5 is used again for an equal command.
    stamped = {"core": rest["core"], "small_core": rest["small_core"], "stamp": stamp(design)}
    ours = command("serve.py", stamped, _PACKAGE / "gadgets/v1/bounds_check_load.elf")
    custom = [*ours, str(Path(design).absolute())] if design.endswith(".py") else []
    return {"gem5_command": ours, "custom_gem5_command": custom}
