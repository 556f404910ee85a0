"""Finds our gem5 plug-in. An installed seqct builds it on first use."""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from seqct.harness.host.environments import cache
from seqct.harness.support.errors import UsageError

CONFIGS = Path(__file__).parents[2] / "gem5-cassandra" / "configs"
_PLUGIN = "_cassandra.so"
# In a wheel, which holds nothing built from gem5: what it takes to build the plug-in.
_KIT = CONFIGS.parent / "plugin" / "kit.tar"


def folder_for(tree: Path, gem5: Path) -> Path:
    """`gem5` is the binary in `tree`."""
    if (CONFIGS / _PLUGIN).exists():
        return CONFIGS
    if not _KIT.exists():
        raise UsageError(
            f"the plug-in is not built for the gem5 at {tree}: "
            "`tools/bazel build //:main` builds it, or shows why it does not compile"
        )
    files = [(path, path.stat().st_mtime_ns) for path in (gem5, _KIT)]
    name = f"plugin-{hashlib.sha256(repr(files).encode()).hexdigest()[:12]}"
    folder = cache() / name
    if not (folder / _PLUGIN).exists():
        try:
            _build(tree, gem5, folder)
        except OSError as error:
            raise UsageError(f"cannot build the gem5 plug-in: {error}") from None
    return folder


def _build(tree: Path, gem5: Path, folder: Path) -> None:
    log = folder / "errors.log"
    if not log.exists():
        print(f"seqct: building the plug-in for the gem5 at {tree}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            try:
                _compile_kit(tree, gem5, Path(scratch)).replace(folder / _PLUGIN)
                return
            except subprocess.CalledProcessError as error:
                log.write_bytes(error.stderr)
    raise UsageError(
        f"the plug-in does not compile against the gem5 at {tree}: "
        f"see {log}, and delete it to try again"
    )


def _compile_kit(tree: Path, gem5: Path, scratch: Path) -> Path:
    """Lays gem5 out as tools/gem5.bzl does, which also wrote the compiler's arguments."""

    def run(*command: str | Path) -> bytes:
        return subprocess.run(command, cwd=scratch, check=True, capture_output=True).stdout

    run("tar", "-xf", _KIT)
    probe = "import sysconfig; print(sysconfig.get_path('include'))"
    python = os.fsdecode(run(gem5, "--outdir=probe", "-c", probe)).strip().rpartition("\n")[2]
    links = {"python": Path(python), "generated": gem5.parent}
    (scratch / "gem5").mkdir()
    for name, path in (links | {name: tree / name for name in ("ext", "src")}).items():
        (scratch / "gem5" / name).symlink_to(path)
    run("g++", "@arguments", "-o", _PLUGIN)
    return scratch / _PLUGIN
