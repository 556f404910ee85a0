"""`fuzz`: a campaign of generated programs, with a control on the baseline."""

import dataclasses
import functools
import time as clock
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Unpack

from seqct.harness import engine
from seqct.harness.engine import Message
from seqct.harness.errors import UsageError
from seqct.harness.options import Options, SharedOptions, require_one_of, require_positive
from seqct.harness.progress import progress_bar
from seqct.harness.results import Finding, Location, Result, Tally, summarise
from seqct.harness.store import RESULTS, Store, reading
from seqct.harness.workers import run_in_order

SUITES = ("v1", "v2", "rsb", "v4", "redirect")
DEFAULT_CASES = 100_000
_PROGRAMS_PER_BATCH = 32
_SECONDS_BETWEEN_SAVES = 1.0


@dataclass(frozen=True, kw_only=True)
class CampaignResult(Result):
    suites: list[str]
    control: dict[str, int]
    resumed_cases: int
    seconds: float

    def notes(self) -> list[str]:
        leaking, programs = self.control["leaking_programs"], self.control["programs"]
        return [
            f"Control: {leaking:,} of {programs:,} programs leak on baseline",
            f"Results: {self.out}",
        ]


@dataclass
class _State:
    """All that a campaign needs in order to carry on."""

    next_program: int = 0
    seconds: float = 0
    tally: Tally = field(default_factory=Tally)
    control: Tally = field(default_factory=Tally)
    reported: dict[str, Finding] = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: Message) -> "_State":
        reported = {key: Finding.from_json(each) for key, each in data["reported"].items()}
        tallies = Tally(data["tally"]), Tally(data["control"])
        return cls(data["next_program"], data["seconds"], *tallies, reported)


def locate_generated(pc: int, instruction: str, crypto: bool) -> Location:
    return Location(hex(pc), "generated_crypto" if crypto else "generated_other", instruction)


def parse_suites(suite: str | Sequence[str], known: tuple[str, ...] = SUITES) -> list[str]:
    names = [name.strip() for name in (suite.split(",") if isinstance(suite, str) else suite)]
    for name in names or [""]:
        require_one_of(name, known, "suite")
    return [name for name in known if name in names]


def fuzz(
    *,
    suite: str | Sequence[str] = SUITES,
    cases: int | None = None,
    time: float | None = None,
    resume: bool = False,
    **shared: Unpack[SharedOptions],
) -> CampaignResult:
    """Tests random programs for `cases` cases or `time` seconds, whichever ends first."""
    options = Options(**shared)
    require_positive(cases, "cases")
    require_positive(time, "time")
    if resume and options.out is None:
        raise UsageError("--resume needs the --out of the campaign to carry on")
    return Campaign(options, parse_suites(suite), cases, time, resume).run()


class Campaign:
    def __init__(
        self,
        options: Options,
        suites: list[str],
        cases: int | None,
        time: float | None,
        resume: bool,
    ) -> None:
        self._options = options
        self._suites = suites
        self._described = options.describe()
        self._store = Store(options.out, "fuzz", self._described | {"suites": suites})
        self._budget: Message = {"cases": cases, "time": time}
        self._state = _State()
        previous = self._store.previous
        if previous and previous.get("result"):
            with reading(self._store.folder / RESULTS):
                self._take_over(previous, resume)
        if not any(self._budget.values()):
            self._budget["cases"] = DEFAULT_CASES
        self._resumed_cases = self._state.tally["cases"]
        self._started = clock.monotonic() - self._state.seconds

    def _take_over(self, previous: Message, resume: bool) -> None:
        if resume:
            self._state = _State.from_json(previous["state"])
            if not any(self._budget.values()):
                self._budget = previous["budget"]
        # Only the same number of cases gives the same results again.
        elif self._budget["time"] or previous["budget"] != {
            "cases": self._budget["cases"] or DEFAULT_CASES,
            "time": None,
        }:
            raise UsageError(
                f"{self._store.folder} holds a campaign: add --resume, or choose another --out"
            )

    def run(self) -> CampaignResult:
        options, state = self._options, self._state
        work = functools.partial(engine.test, "fuzz", options.settings())
        total = self._budget["cases"]
        saved = clock.monotonic()
        with progress_bar(options.design, "cases", total, options.progress) as bar:
            bar.update(self._resumed_cases)
            for batch, outcome in run_in_order(work, self._batches(), options.jobs):
                known = len(state.reported)
                self._absorb(batch, outcome)
                bar.set_postfix(findings=len(state.reported), refresh=False)
                bar.update(batch["cases"])
                if (
                    len(state.reported) > known
                    or clock.monotonic() > saved + _SECONDS_BETWEEN_SAVES
                ):
                    self._save(["the campaign has not finished"])
                    saved = clock.monotonic()
        return self._save([])

    def _batches(self) -> Iterator[Message]:
        cases, seconds = self._budget["cases"], self._budget["time"]
        size = _PROGRAMS_PER_BATCH * engine.catalogue()["cases_per_program"]
        program, done = self._state.next_program, self._state.tally["cases"]
        while not (cases and done >= cases) and not (seconds and self._elapsed() >= seconds):
            yield {
                "seed": self._options.seed,
                "first_program": program,
                "cases": min(size, cases - done) if cases else size,
                "features": {suite: suite in self._suites for suite in SUITES},
            }
            program += _PROGRAMS_PER_BATCH
            done += size

    def _elapsed(self) -> float:
        return clock.monotonic() - self._started

    def _absorb(self, batch: Message, outcome: Message | None) -> None:
        state = self._state
        programs = -(-batch["cases"] // engine.catalogue()["cases_per_program"])
        state.next_program = batch["first_program"] + programs
        if outcome is None:
            state.tally.update(cases=batch["cases"], unjudged_cases=batch["cases"])
            detail = f"the simulator died in the {programs} programs before {state.next_program}"
            state.reported.setdefault("crash", Finding.of_crash(detail))
            return
        state.tally.update(outcome["tally"])
        state.control.update(outcome["control"])
        for key, case in sorted(outcome["findings"].items(), key=lambda x: x[1]["program_number"]):
            if known := state.reported.get(key):
                count = known.occurrences + case["occurrences"]
            else:
                identity = (self._options.design, self._described["contract"], key)
                finding = Finding.of(case["cause"], identity, locate_generated)
                known, count = self._store.add(finding, self._described, case), case["occurrences"]
            state.reported[key] = dataclasses.replace(known, occurrences=count)

    def _save(self, doubts: list[str]) -> CampaignResult:
        state = self._state
        state.seconds = round(self._elapsed(), 3)
        control = state.tally if self._options.design == "baseline" else state.control
        if not control["leaking_programs"]:
            doubts.append(
                f"the control found no leak in {control['programs']} programs on baseline"
            )
        result = CampaignResult(
            **self._described,
            **summarise(state.tally, state.reported.values(), doubts),
            suites=self._suites,
            control={key: control[key] for key in ("programs", "leaking_programs", "cases")},
            resumed_cases=self._resumed_cases,
            seconds=state.seconds,
            out=str(self._store.folder),
        )
        self._store.save(result, budget=self._budget, state=vars(state))
        return result
