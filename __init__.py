"""seqct tests whether a processor design keeps constant-time code secret under speculation.

Each verb of the command line is a function here, with the same options, that returns data.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from seqct.harness.support.errors import UsageError as UsageError

if TYPE_CHECKING:
    from seqct.attacks.run import attack as attack
    from seqct.harness.campaign.faults import faults as faults
    from seqct.harness.campaign.fuzz import fuzz as fuzz
    from seqct.harness.suites.gadgets import gadgets as gadgets
    from seqct.harness.verbs.doctor import doctor as doctor
    from seqct.harness.verbs.leakage import leakage as leakage
    from seqct.harness.verbs.minimize import minimize as minimize
    from seqct.harness.verbs.replay import replay as replay
    from seqct.harness.verbs.trace import trace as trace
    from seqct.mitigations.fence.verify import verify as verify
    from seqct.mitigations.harden import harden as harden
    from seqct.reports.check import check as check
    from seqct.reports.evaluation import evaluate as evaluate
    from seqct.reports.render import report as report
    from seqct.reports.signoff import signoff as signoff
    from seqct.reports.tables import load as load
    from seqct.reports.tables import tables as tables

_MODULES = {
    "attack": "attacks.run",
    "check": "reports.check",
    "doctor": "harness.verbs.doctor",
    "evaluate": "reports.evaluation",
    "faults": "harness.campaign.faults",
    "fuzz": "harness.campaign.fuzz",
    "gadgets": "harness.suites.gadgets",
    "harden": "mitigations.harden",
    "leakage": "harness.verbs.leakage",
    "load": "reports.tables",
    "minimize": "harness.verbs.minimize",
    "replay": "harness.verbs.replay",
    "report": "reports.render",
    "signoff": "reports.signoff",
    "tables": "reports.tables",
    "trace": "harness.verbs.trace",
    "verify": "mitigations.fence.verify",
}


def __getattr__(verb: str) -> object:
    """Imports a verb on first use, so that none pays for the libraries of another."""
    if verb not in _MODULES:
        raise AttributeError(f"module 'seqct' has no attribute {verb!r}")
    return getattr(import_module(f"seqct.{_MODULES[verb]}"), verb)
