"""Has hatchling package what Bazel builds: the runfiles of //:main, and the plug-in's kit."""

import os
import subprocess
import sys
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

_TOOLS = Path(__file__).parent
_OUTPUTS = _TOOLS.parent / ".build" / "bin"
_KIT = "gem5-cassandra/plugin/kit.tar"
_MARKS = "include/seqct.h"
_ONLY_FOR_BUILDING = {"clang-format", "mypy", "nanobind", "pytest", "ruff", "unicorn"}


class Dependencies(MetadataHookInterface):
    def update(self, metadata):
        pins = (line.split("==") for line in (_TOOLS / "requirements.txt").read_text().split())
        metadata["dependencies"] = [
            f"{name}>={version}"
            for name, version in pins
            if name not in _ONLY_FOR_BUILDING and not {"types", "stubs"} & set(name.split("-"))
        ]


def _run(tool, *arguments):
    # pip isolates a build through PYTHONPATH, which would also reach the pip that set-up runs.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    # A wheel holds nothing that is built from gem5.
    environment["GEM5_ROOT"] = os.devnull
    # The wheel is for the Python that pip runs in, which need not be the first on PATH.
    environment["SEQCT_PYTHON"] = os.path.realpath(sys.executable)
    if subprocess.call([_TOOLS / tool, *arguments], env=environment):
        sys.exit("seqct could not be built: the reason is above")


class Runfiles(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            sys.exit("seqct has no editable install: run ./seqct in the checkout")
        _run("python", "-c", "")
        _run("bazel", "build", "//gem5-cassandra/plugin:kit")
        _run("bazel", "shutdown")
        package = _OUTPUTS / "main.runfiles" / "seqct"
        files = [path for path in package.rglob("*") if path.is_file() and path != package / "main"]
        names = {path: path.relative_to(package) for path in files} | {_OUTPUTS / _KIT: _KIT}
        names[_TOOLS.parent / _MARKS] = _MARKS
        build_data["force_include"] = {str(path): f"seqct/{name}" for path, name in names.items()}
        build_data.update(pure_python=False, infer_tag=True)
