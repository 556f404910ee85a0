"""seqct tests whether a processor design keeps constant-time code secret under speculation.

Each verb of the command line is a function here, with the same options, that returns data.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from seqct.harness.errors import UsageError as UsageError

if TYPE_CHECKING:
    from seqct.attacks.run import attack as attack
    from seqct.harness.check import check as check
    from seqct.harness.doctor import doctor as doctor
    from seqct.harness.faults import faults as faults
    from seqct.harness.fuzz import fuzz as fuzz
    from seqct.harness.leakage.bounds import leakage as leakage
    from seqct.harness.minimize import minimize as minimize
    from seqct.harness.replay import replay as replay
    from seqct.harness.suites import gadgets as gadgets
    from seqct.harness.trace import trace as trace
    from seqct.mitigations.fence.verify import verify as verify
    from seqct.mitigations.harden import harden as harden
    from seqct.reports.evaluation import evaluate as evaluate
    from seqct.reports.render import report as report
    from seqct.reports.signoff import signoff as signoff
    from seqct.reports.tables import load as load
    from seqct.reports.tables import tables as tables

_MODULES = {
    "attack": "attacks.run",
    "check": "harness.check",
    "doctor": "harness.doctor",
    "evaluate": "reports.evaluation",
    "faults": "harness.faults",
    "fuzz": "harness.fuzz",
    "gadgets": "harness.suites",
    "harden": "mitigations.harden",
    "leakage": "harness.leakage.bounds",
    "load": "reports.tables",
    "minimize": "harness.minimize",
    "replay": "harness.replay",
    "report": "reports.render",
    "signoff": "reports.signoff",
    "tables": "reports.tables",
    "trace": "harness.trace",
    "verify": "mitigations.fence.verify",
}


def __getattr__(verb: str) -> object:
    """Imports a verb on first use, so that none pays for the libraries of another."""
    if verb not in _MODULES:
        raise AttributeError(f"module 'seqct' has no attribute {verb!r}")
    return getattr(import_module(f"seqct.{_MODULES[verb]}"), verb)
