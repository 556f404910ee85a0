"""`signoff`: every part of the test, then one report and one verdict."""

import hashlib
from typing import TYPE_CHECKING, Unpack

from seqct.harness.options import Options, SharedOptions, StrPath
from seqct.harness.results.store import Store
from seqct.harness.support.files import read_file
from seqct.reports.policy import Policy

if TYPE_CHECKING:
    from seqct.reports.record import SignoffResult


def signoff(policy: StrPath | None = None, **shared: Unpack[SharedOptions]) -> "SignoffResult":
    """A `design` or `contract` that is given replaces the policy's list."""
    rules, options = Policy.load(policy), Options(**shared)
    designs = [options.design] if {"design", "fault"} & shared.keys() else rules.designs
    contracts = [options.contract] if {"contract", "fault"} & shared.keys() else rules.contracts
    subjects = [
        Options.over({"design": design, "contract": contract}, shared)
        for design in dict.fromkeys(designs)
        for contract in dict.fromkeys(contracts)
    ]
    request = {
        "subjects": [each.describe() for each in subjects],
        "policy": rules.model_dump(mode="json"),
    }
    with Store.opened(options.out, "signoff", request) as store:
        targets = rules.named_targets(lambda _left_out: None)
        binaries = {
            name: hashlib.sha256(read_file(each.elf)).hexdigest() for name, each in targets.items()
        }
    # The parts take long to import, and an old verdict has to be marked as stale before that.
    from seqct.reports.parts import run_parts

    return run_parts(rules, subjects, options, store, binaries)
