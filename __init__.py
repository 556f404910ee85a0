"""seqct tests whether a processor design keeps constant-time code secret under speculation.

Each verb of the command line is a function here, with the same options, that returns data.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from seqct.harness.errors import UsageError

if TYPE_CHECKING:
    from seqct.harness.check import check
    from seqct.harness.doctor import doctor
    from seqct.harness.fuzz import fuzz
    from seqct.harness.replay import replay
    from seqct.harness.report import report
    from seqct.harness.signoff import signoff
    from seqct.harness.suites import gadgets

__all__ = ["UsageError", "check", "doctor", "fuzz", "gadgets", "replay", "report", "signoff"]


def __getattr__(verb: str) -> object:
    """Imports a verb on first use, so that none pays for the libraries of another."""
    if verb not in __all__:
        raise AttributeError(f"module 'seqct' has no attribute {verb!r}")
    module = "suites" if verb == "gadgets" else verb
    return getattr(import_module(f"seqct.harness.{module}"), verb)
