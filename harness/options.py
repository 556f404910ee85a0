"""The options that the verbs share."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from seqct.harness import engine
from seqct.harness.errors import UsageError

BACKENDS = ("embedded",)
StrPath = str | os.PathLike[str]


class SharedOptions(TypedDict, total=False):
    """Keyword arguments that every verb takes. Options has the defaults."""

    design: str
    backend: str
    contract: str
    observer: str
    trace_procedure: str
    seed: int
    jobs: int
    out: StrPath
    progress: bool


@dataclass(frozen=True)
class Options:
    design: str = "cassandra+stl"
    backend: str = "embedded"
    contract: str = "ct-seq"
    observer: str = ""
    trace_procedure: str = "taint"
    seed: int = 1
    jobs: int = field(default_factory=lambda: len(os.sched_getaffinity(0)))
    out: StrPath | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        require_one_of(self.backend, BACKENDS, "backend")
        if not 0 <= self.seed < 2**64:
            raise UsageError(f"the seed must be between 0 and 2**64 - 1, not {self.seed}")
        require_positive(self.jobs, "jobs")
        self.settings()

    def settings(self) -> engine.Message:
        """The engine's Settings."""
        names = {"design": self.design, "contract": self.contract, "observer": self.observer}
        settings: engine.Message = engine.call(
            "canonical", names | {"procedure": self.trace_procedure}
        )
        return settings

    def describe(self) -> engine.Message:
        """Everything here that can change a result."""
        settings = self.settings()
        return {
            "design": self.design,
            "backend": self.backend,
            "contract": settings["contract"],
            "observer": settings["observer"],
            "trace_procedure": self.trace_procedure,
            "seed": self.seed,
        }


def require_one_of(value: str, choices: tuple[str, ...], what: str) -> None:
    if value not in choices:
        raise UsageError(f"unknown {what} '{value}': choose from {', '.join(choices)}")


def require_positive(value: float | None, what: str) -> None:
    if value is not None and not 0 < value < 2**63:
        raise UsageError(f"{what} must be a positive number, not {value}")


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
