"""`replay`: runs a stored finding's pair of inputs again."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar, Unpack

from seqct.harness import engine
from seqct.harness.core import parameters_in
from seqct.harness.options import Options, SharedOptions, StrPath
from seqct.harness.results.result import Finding, Location, Result, counted, summarise
from seqct.harness.results.store import read_finding
from seqct.harness.results.symbols import Sandbox, Symbols
from seqct.harness.revizor import files
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import reading, write_atomically
from seqct.harness.support.workers import run_alone
from seqct.harness.verbs.side_by_side import Diff, diff_of, konata_log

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
        given = given.copy()
        self.folder, found_with, self.finding, self.case = read_finding(path)
        with reading(self.folder):
            types = {key: type(value) for key, value in Options().describe().items()}
            if wrong := [k for k, value in found_with.items() if type(value) is not types.get(k)]:
                raise TypeError(f"the option '{wrong[0]}'")
            if found_with["design"].endswith(".py") and "design" not in given:
                raise UsageError(
                    f"{self.folder} was found with the script {found_with['design']!r}, and a "
                    "finding never runs code by itself: pass --design SCRIPT if you trust it"
                )
            if "contract" in given:
                del found_with["observer"]
            if "design" in given:
                del found_with["fault"]
            found_with["core"] = [found_with.get("core", {}), parameters_in(given.pop("core", {}))]
            self.options = Options.over(found_with, given)
            self.pc, origin = self.case["cause"]["pc"], self.case["cause"]["origin"]
            self.symbols: Symbols = Sandbox()
            if self.case["program"]["exit"] != Sandbox().areas["code"].start:
                known = {
                    self.case["cause"]["delayed"]: self.finding.delayed,
                    origin: self.finding.mispredicted,
                    self.pc: self.finding.location,
                }
                self.symbols = _Remembered(known)

    def run(self, method: Callable[[engine.Tester, engine.Finding], _T]) -> _T | None:
        """Calls a method of the engine's Tester on the case. None if the simulator dies."""
        try:
            return run_alone(functools.partial(method, self.options.tester(), self.case))
        except UsageError as error:
            raise UsageError(f"cannot {method.__name__} {self.folder}: {error}") from None


@dataclass(frozen=True, kw_only=True)
class Comparison(Result):
    """A replay that also shows the two runs."""

    diff: Diff | None = None
    pipelines: list[str] = field(default_factory=list)

    def notes(self) -> list[str]:
        logs = [f"Konata logs: {', '.join(self.pipelines)}"] if self.pipelines else []
        return [*logs, "", *self.diff.lines()] if self.diff else logs


def replay(
    finding: StrPath,
    *,
    inputs: Sequence[StrPath] = (),
    config: StrPath | None = None,
    diff: bool = False,
    pipeline: StrPath | None = None,
    **shared: Unpack[SharedOptions],
) -> Result:
    """`finding` may also be a Revizor test case with its `inputs`, or a folder of them.

    The first run's log goes to `pipeline`, and the second's beside it, with `-2` after its stem.
    """
    if files.is_test_case(Path(finding)):
        if diff or pipeline:
            raise UsageError("--diff and --pipeline need a stored finding: replay with --out first")
        return files.replay(Path(finding), inputs, config, shared)
    stored = Stored(finding, shared)
    options = stored.options
    outcome = stored.run(engine.Tester.replay)
    reported = [Finding.of_crash("the simulator died")]
    if outcome is not None:
        reported = [
            replace(
                Finding.of(each["cause"], [], stored.symbols.locate),
                id=stored.finding.id,
                path=str(stored.folder),
            )
            for each in outcome["findings"]
        ]
    tally = counted(outcome["tally"] if outcome else {})
    fields = options.describe() | summarise(tally, reported)
    runs = stored.run(engine.Tester.side_by_side) if diff or pipeline else None
    if not runs:
        return Result(**fields)
    return Comparison(
        **fields,
        diff=diff_of(runs, stored.symbols) if diff else None,
        pipelines=_write_logs(runs, Path(pipeline)) if pipeline else [],
    )


def _write_logs(runs: engine.SideBySide, first: Path) -> list[str]:
    if first.is_dir():
        raise UsageError(f"{first} is a folder: --pipeline takes the name of a file")
    paths = first, first.with_stem(f"{first.stem}-2")
    for side, path in enumerate(paths):
        write_atomically(path, konata_log(runs, side).encode())
    return [str(path) for path in paths]
