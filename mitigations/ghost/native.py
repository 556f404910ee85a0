"""Ghost Thread's rate and overhead on this processor."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.support.errors import UsageError


@dataclass(frozen=True)
class Native:
    gigahertz: float
    accesses_per_window: dict[str, float]  # In 2,000 core cycles, for each source of randomness.
    # Extra CPU time as a share, or None if the machine was too busy to run both threads at once.
    aes_overhead: float | None
    written_table_overhead: float | None
    unpause_cycles: int


def measure() -> Native:
    """Takes about a second, and starts no real-time thread."""
    run = subprocess.run([Path(__file__).with_name("measure")], capture_output=True, text=True)
    if run.returncode:
        raise UsageError(run.stderr.strip() or f"the measurement ended with {run.returncode}")
    return Native(**json.loads(run.stdout))


def percent(overhead: float | None) -> str:
    return "unknown (no free core)" if overhead is None else f"{overhead:+.1%}"
