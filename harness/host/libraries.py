"""The native libraries that this build has, in which versions, and those that it lacks."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.support.errors import UsageError

_RECORD = Path(__file__).with_name("built_with.json")
_WORKLOADS = Path(__file__).parents[2] / "workloads"


class MissingLibrary(UsageError):
    """Only the part that needs it is off, so a caller with other work can go on."""


@dataclass(frozen=True)
class Library:
    """An entry of tools/libraries.toml. It has either a version and an origin, or a remedy."""

    title: str
    needed_for: str  # Empty if nothing builds without it.
    version: str = ""
    origin: str = ""
    remedy: str = ""

    @property
    def problem(self) -> str | None:
        if self.version:
            return None
        return (
            f"seqct was built without {self.title}: {self.remedy}, "
            "then run `./seqct doctor` in the checkout"
        )


@functools.cache
def libraries() -> dict[str, Library]:
    listed = json.loads(_RECORD.read_text())["libraries"]
    return {name: Library(**entry) for name, entry in listed.items()}


def versions() -> dict[str, str]:
    """Of the compiler and each library. They decide which code a workload's verdict is about."""
    found = {
        each.title: f"{each.version} ({each.origin})" if each.version else "missing"
        for each in libraries().values()
    }
    toolchain: dict[str, str] = json.loads(_RECORD.read_text())["toolchain"]
    return toolchain | found


def require(name: str, user: str) -> None:
    if problem := libraries()[name].problem:
        raise MissingLibrary(f"{user} is off, because {problem}")


def require_for(target: Path) -> None:
    """Our workloads are in a folder for each library. Any other target needs none of ours."""
    folder = target.parent
    if folder.name in libraries() and folder.parent.resolve() == _WORKLOADS.resolve():
        require(folder.name, f"the workload {folder.name}/{target.stem}")
