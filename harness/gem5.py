"""Finds the user's gem5, and says how to start it with our plug-in."""

import json
import os
import re
from pathlib import Path

from seqct.harness.engine import Message
from seqct.harness.errors import UsageError

SUPPORTED = "24.0."
_PACKAGE = Path(__file__).parent.parent
_CONFIGS = _PACKAGE / "gem5-cassandra" / "configs"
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
            f"gem5 is not built at {tree()}: set GEM5_ROOT to a gem5 {SUPPORTED}x tree that has "
            f"build/X86/gem5.opt ({_MANUAL})"
        )
    if not version().startswith(SUPPORTED):
        raise UsageError(f"gem5 at {tree()} is version {version()}, and seqct needs {SUPPORTED}x")
    if not (_CONFIGS / "_cassandra.so").exists():
        raise UsageError(f"the plug-in is not built for the gem5 at {tree()}")
    return found


def unavailable() -> str | None:
    """Why gem5 cannot be used, if it cannot."""
    try:
        binary()
    except UsageError as error:
        return str(error)
    return None


def command(script: str, core: Message, *arguments: object, outdir: object = None) -> list[str]:
    # Without a folder of its own, gem5 is told to write no files.
    output = [f"--outdir={outdir}"] if outdir else _NO_FILES
    start = [binary(), "--quiet", *output, f"--path={_CONFIGS}", _CONFIGS / script]
    return [*map(str, start), json.dumps(core), *map(str, arguments)]


_NO_FILES = [
    "--outdir=/",
    f"--stats-file={os.devnull}",
    "--dump-config=",
    "--json-config=",
    "--dot-config=",
    "--listener-mode=off",
]


def server_commands(core: Message, design: str) -> Message:
    """The part of the engine's Settings that selects gem5."""
    ours = command("serve.py", core, _PACKAGE / "gadgets/v1/bounds_check_load.elf")
    custom = [*ours, str(Path(design).absolute())] if design.endswith(".py") else []
    return {"gem5_command": ours, "custom_gem5_command": custom}
