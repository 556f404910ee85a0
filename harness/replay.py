"""`replay`: runs a stored finding's pair of inputs again."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from seqct.harness import engine
from seqct.harness.options import Options, SharedOptions, StrPath
from seqct.harness.results import Finding, Location, Result, Tally, summarise
from seqct.harness.store import read_finding, reading
from seqct.harness.workers import run_alone


def replay(finding: StrPath, **shared: Unpack[SharedOptions]) -> Result:
    """Uses the options that the finding was found with, but for those that are given."""
    found_with, stored, case = read_finding(finding)
    if "contract" in shared:
        del found_with["observer"]
    with reading(Path(finding)):
        options = replace(Options(**found_with), **shared)
        outcome = run_alone(functools.partial(engine.test, "replay", options.settings(), case))
        known = {case["cause"]["pc"]: stored.location, case["cause"]["origin"]: stored.mispredicted}

    def locate(pc: int, instruction: str, _crypto: bool) -> Location:
        return known.get(pc) or Location(hex(pc), "(run-time address)", instruction)

    reported = [Finding.of_crash("the simulator died")]
    if outcome is not None:
        causes = [each["cause"] for each in outcome["findings"]]
        # One pair can show many instructions to be secret-dependent. This one was asked for.
        same = [
            cause
            for cause in causes
            if all(cause[key] == case["cause"][key] for key in ("pc", "kind"))
            and cause["kind"] == "not-constant-time"
        ]
        reported = [
            replace(Finding.of(cause, [], locate), id=stored.id, path=str(finding))
            for cause in same or causes
        ]
    tally = Tally(outcome["tally"] if outcome else {})
    return Result(**options.describe(), **summarise(tally, reported))
