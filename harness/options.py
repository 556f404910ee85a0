"""The options that the verbs share."""

import functools
import hashlib
import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TypedDict

from seqct.harness import _engine, engine, gem5
from seqct.harness.conditions import Conditions
from seqct.harness.errors import UsageError
from seqct.harness.files import read_file

BACKENDS = ("embedded", "gem5")
_DEFAULTS = {
    "design": "cassandra+stl",
    "contract": "ct-seq",
    "observer": "",
    "trace_procedure": "taint",
}
_MOST_BTU_ENTRIES = 4096
StrPath = str | os.PathLike[str]


class SharedOptions(TypedDict, total=False):
    """Keyword arguments that every verb takes. Options has the defaults."""

    design: str
    backend: str
    contract: str
    observer: str
    trace_procedure: str
    fault: str
    lvi: bool
    btu_entries: int
    btu_associativity: int
    seed: int
    jobs: int
    out: StrPath
    progress: bool


@dataclass(frozen=True, kw_only=True)
class Options(Conditions):
    jobs: int = field(default_factory=lambda: len(os.sched_getaffinity(0)))
    out: StrPath | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        faults = {each["name"]: each for each in engine.catalogue()["faults"]}
        if self.fault:
            require_one_of(self.fault, tuple(faults), "fault")
        for key in _DEFAULTS:
            object.__setattr__(
                self, key, getattr(self, key) or faults.get(self.fault, _DEFAULTS)[key]
            )
        settings = engine.call("canonical", self._named_settings())
        for key in ("contract", "observer", "lvi"):
            object.__setattr__(self, key, settings[key])
        require_one_of(self.backend, BACKENDS, "backend")
        if not 0 <= self.seed < 2**64:
            raise UsageError(f"the seed must be between 0 and 2**64 - 1, not {self.seed}")
        require_positive(self.jobs, "jobs")
        if self.design.endswith(".py"):
            read_file(Path(self.design))
            if self.backend != "gem5":
                raise UsageError(f"the design {self.design} is a gem5 CPU: add --backend gem5")
        if self.backend == "gem5":
            if feature := self.embedded_only():
                raise UsageError(f"{feature} runs only on the embedded backend")
            gem5.binary()

    @classmethod
    def over(cls, defaults: engine.Message, given: SharedOptions) -> "Options":
        """For defaults that come from a file."""
        values: engine.Message = {**defaults, **given}
        return cls(**values)

    def embedded_only(self) -> str | None:
        """What keeps these options from running on gem5, if anything does."""
        if self.design in engine.design_names() and self.design not in engine.design_names("gem5"):
            return f"the design {self.design}"
        return "a planted fault" if self.fault else "load value injection" if self.lvi else None

    def _named_settings(self) -> engine.Message:
        core = engine.catalogue()["core"]
        entries = self.btu_entries or core["btu"]["entries"]
        btu = {"entries": entries, "associativity": self.btu_associativity or entries}
        if (
            not 0 < btu["associativity"] <= entries <= _MOST_BTU_ENTRIES
            or entries % btu["associativity"]
        ):
            raise UsageError(
                f"the BTU needs 1 to {_MOST_BTU_ENTRIES} entries, a multiple of its ways"
            )
        return self.describe() | {"procedure": self.trace_procedure, "core": core | {"btu": btu}}

    def settings(self) -> engine.Message:
        """The engine's Settings."""
        settings = self._named_settings()
        del settings["seed"]
        if self.backend == "gem5":
            settings |= gem5.server_commands(settings["core"], self.design)
        return settings

    def fingerprint(self) -> str:
        """Changes when the design behind these names is rebuilt or edited."""
        stamp = gem5.stamp(self.design) if self.backend == "gem5" else ""
        return engine_digest() + stamp

    def describe(self) -> engine.Message:
        return {each.name: getattr(self, each.name) for each in fields(Conditions)}


@functools.cache
def engine_digest() -> str:
    """Cached, because a process keeps the engine that it has loaded when the file changes."""
    return hashlib.sha256(Path(_engine.__file__).read_bytes()).hexdigest()


def require_one_of(value: str, choices: tuple[str, ...], what: str) -> None:
    if value not in choices:
        raise UsageError(f"unknown {what} '{value}': choose from {', '.join(choices)}")


def require_positive(value: float | None, what: str) -> None:
    if value is not None and not 0 < value < 2**63:
        raise UsageError(f"{what} must be a positive number, not {value}")
