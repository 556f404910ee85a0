"""seqct tests whether a processor design keeps constant-time code secret under speculation.

Each verb of the command line is a function here, with the same options, that returns data.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from seqct.harness.errors import UsageError

if TYPE_CHECKING:
    from seqct.harness.check import check
    from seqct.harness.fuzz import fuzz
    from seqct.harness.replay import replay
    from seqct.harness.suites import gadgets

__all__ = ["UsageError", "check", "fuzz", "gadgets", "replay"]

_MODULES = {
    "check": "harness.check",
    "evaluate": "harness.evaluate",
    "trace": "harness.trace",
    "harden": "mitigations.harden",
    "verify": "mitigations.fence.verify",
    "faults": "harness.faults",
    "leakage": "harness.leakage.bounds",
    "minimize": "harness.minimize",
    "fuzz": "harness.fuzz",
    "gadgets": "harness.suites",
    "replay": "harness.replay",
}


def __getattr__(verb: str) -> object:
    """Imports a verb on first use, so that none pays for the libraries of another."""
    if verb not in _MODULES:
        raise AttributeError(f"module 'seqct' has no attribute {verb!r}")
    return getattr(import_module(f"seqct.{_MODULES[verb]}"), verb)
