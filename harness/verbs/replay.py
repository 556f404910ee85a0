"""`replay`: runs a stored finding's pair of inputs again."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar, Unpack

from seqct.harness import engine
from seqct.harness.options import Options, SharedOptions, StrPath
from seqct.harness.results.result import Finding, Location, Result, counted, summarise
from seqct.harness.results.store import read_finding
from seqct.harness.results.symbols import Sandbox, Symbols
from seqct.harness.revizor import files
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import reading
from seqct.harness.support.workers import run_alone

_T = TypeVar("_T")


class _Remembered:
    """The symbols of a binary that may be gone: the ones that its finding recorded."""

    def __init__(self, known: dict[int, Location | None]) -> None:
        self._known = known

    def locate(self, pc: int, instruction: str, _crypto: bool) -> Location:
        return self._known.get(pc) or Location(hex(pc), "(run-time address)", instruction)

    def function_start(self, pc: int) -> int:
        return pc

    def data_name(self, address: int) -> str:
        return hex(address)


class Stored:
    """A finding, with the options that it was found with but for those that are given."""

    def __init__(self, path: StrPath, given: SharedOptions) -> None:
        self.folder, found_with, self.finding, self.case = read_finding(path)
        with reading(self.folder):
            types = {key: type(value) for key, value in Options().describe().items()}
            if wrong := [k for k, value in found_with.items() if type(value) is not types.get(k)]:
                raise TypeError(f"the option '{wrong[0]}'")
            if "contract" in given:
                del found_with["observer"]
            if "design" in given:
                del found_with["fault"]
            self.options = Options.over(found_with, given)
            self.pc, origin = self.case["cause"]["pc"], self.case["cause"]["origin"]
            self.symbols: Symbols = Sandbox()
            if self.case["program"]["exit"] != Sandbox().areas["code"].start:
                known = {origin: self.finding.mispredicted, self.pc: self.finding.location}
                self.symbols = _Remembered(known)

    def run(self, method: Callable[[engine.Tester, engine.Finding], _T]) -> _T | None:
        """Calls a method of the engine's Tester on the case. None if the simulator dies."""
        try:
            return run_alone(functools.partial(method, self.options.tester(), self.case))
        except UsageError as error:
            raise UsageError(f"cannot {method.__name__} {self.folder}: {error}") from None


def replay(
    finding: StrPath,
    *,
    inputs: Sequence[StrPath] = (),
    config: StrPath | None = None,
    **shared: Unpack[SharedOptions],
) -> Result:
    """`finding` may also be a Revizor test case with its `inputs`, or a folder of them."""
    if files.is_test_case(Path(finding)):
        return files.replay(Path(finding), inputs, config, shared)
    stored = Stored(finding, shared)
    options = stored.options
    outcome = stored.run(engine.Tester.replay)
    reported = [Finding.of_crash("the simulator died")]
    if outcome is not None:
        causes = [each["cause"] for each in outcome["findings"]]
        # One pair can show many instructions to be secret-dependent. This one was asked for.
        same = [c for c in causes if c["pc"] == stored.pc and c["kind"] == "not-constant-time"]
        reported = [
            replace(
                Finding.of(cause, [], stored.symbols.locate),
                id=stored.finding.id,
                path=str(stored.folder),
            )
            for cause in same or causes
        ]
    tally = counted(outcome["tally"] if outcome else {})
    return Result(**options.describe(), **summarise(tally, reported))
