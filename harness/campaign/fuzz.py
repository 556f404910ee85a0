"""`fuzz`: a campaign of generated programs, with a control on the baseline."""

import dataclasses
import hashlib
import time as clock
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from seqct.harness import engine as native
from seqct.harness.backends import gem5
from seqct.harness.campaign.batches import SUITES, Allowance, Plan, programs_in, stream
from seqct.harness.options import Options, SharedOptions, StrPath, require_one_of, require_positive
from seqct.harness.results.result import Finding, Result, Tally, counted, summarise
from seqct.harness.results.store import RESULTS, Store
from seqct.harness.revizor import files
from seqct.harness.revizor.config import Config
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import reading, typed
from seqct.harness.support.progress import progress_bar
from seqct.harness.support.summary import Json

_SECONDS_BETWEEN_SAVES = 1.0


@dataclass(frozen=True, kw_only=True)
class CampaignResult(Result):
    engine: str
    suites: list[str]
    coverage: dict[str, int]  # The points reached, and how often.
    never_reached: list[str]
    control: dict[str, int]
    resumed_cases: int
    seconds: float

    def notes(self) -> list[str]:
        leaking, programs = self.control["leaking_programs"], self.control["programs"]
        return [
            f"Control: {leaking:,} of {programs:,} programs leak on baseline",
            *(
                [f"Coverage: {len(self.coverage)} microarchitectural situations"]
                if self.coverage
                else []
            ),
            f"Results: {self.out}",
        ]


@dataclass
class _State:
    """All that a campaign needs in order to carry on."""

    next_program: int = 0
    seconds: float = 0
    tally: Tally = field(default_factory=Tally)
    control: Tally = field(default_factory=Tally)
    coverage: Tally = field(default_factory=Tally)
    reported: dict[str, Finding] = field(default_factory=dict)
    script_sha256: str = ""  # Of a design that is a gem5 script.

    def __post_init__(self) -> None:
        counts = (*self.tally.values(), *self.control.values(), *self.coverage.values())
        if not all(0 <= each < 2**63 for each in (self.next_program, self.seconds, *counts)):
            raise ValueError("a count is out of range")


def parse_suites(suite: str | Sequence[str], known: tuple[str, ...] = SUITES) -> list[str]:
    names = [name.strip() for name in (suite.split(",") if isinstance(suite, str) else suite)]
    for name in names or [""]:
        require_one_of(name, known, "suite")
    return [name for name in known if name in names]


def fuzz(
    *,
    suite: str | Sequence[str] = SUITES,
    engine: str = "random",
    cases: int | None = None,
    time: float | None = None,
    resume: bool = False,
    cluster: str | None = None,
    test_case: Sequence[StrPath] = (),
    config: StrPath | None = None,
    **shared: Unpack[SharedOptions],
) -> CampaignResult:
    """Tests programs for `cases` cases or `time` seconds, whichever ends first.

    `test_case` and `config` are Revizor's files.
    """
    revizor = Config.read(config)
    options = revizor.with_given(shared)
    require_positive(cases, "cases")
    require_positive(time, "time")
    if resume and options.out is None:
        raise UsageError("--resume needs the --out of the campaign to carry on")
    if engine == "afl" and (cluster or test_case):
        raise UsageError("the afl engine takes neither --cluster nor --test-case")
    code = tuple(files.assemble(Path(each)) for each in test_case)
    plan = Plan("revizor" if code else engine, tuple(parse_suites(suite)), revizor.generator, code)
    if plan.engine != "revizor" and plan.generator:
        raise UsageError(f"{config}: '{next(iter(plan.generator))}' needs --engine revizor")
    return Campaign(options, plan, cases, time, resume).run(cluster)


class Campaign:
    def __init__(
        self,
        options: Options,
        plan: Plan,
        cases: int | None,
        time: float | None,
        resume: bool = False,
        restart: bool = False,
    ) -> None:
        """With `restart`, an earlier run of the same campaign is replaced."""
        self._options = options
        self._plan = plan
        self._described = options.describe()
        programs = vars(plan) | {
            "test_cases": [hashlib.sha256(each).hexdigest() for each in plan.test_cases]
        }
        self._store = Store(options.out, "fuzz", self._described | programs)
        self._budget: Json = {"cases": cases, "time": time}
        self._state = _State()
        previous = self._store.previous
        if previous and previous.get("result") and not restart:
            with reading(self._store.folder / RESULTS):
                self._take_over(previous, resume)
        script = gem5.script_digest(options.design)
        if self._state.script_sha256 not in ("", script):
            raise UsageError(
                f"{options.design} has changed since this campaign: choose another --out"
            )
        self._state.script_sha256 = script
        if not any(self._budget.values()):
            self._budget["cases"] = options.simulator.budgets.campaign_cases
        self._resumed_cases = self._state.tally["cases"]
        self._started = clock.monotonic() - self._state.seconds

    def _take_over(self, previous: Json, resume: bool) -> None:
        if resume:
            self._state = typed(_State, previous["state"])
            reported = self._state.reported
            reported |= {key: self._store.rehome(each) for key, each in reported.items()}
            if not any(self._budget.values()):
                for key, kind in (("cases", int), ("time", float)):
                    stored = previous["budget"][key]
                    self._budget[key] = None if stored is None else typed(kind, stored)
                    require_positive(self._budget[key], f"the stored budget of {key}")
        # Only the same number of cases gives the same results again.
        elif (
            self._plan.engine == "afl"
            or self._budget["time"]
            or previous["budget"]
            != {
                "cases": self._budget["cases"] or self._options.simulator.budgets.campaign_cases,
                "time": None,
            }
        ):
            raise UsageError(
                f"{self._store.folder} holds a campaign: add --resume, or choose another --out"
            )

    def run(self, cluster: str | None = None) -> CampaignResult:
        options, state = self._options, self._state
        total, seconds = self._budget["cases"], self._budget["time"]
        allowance = Allowance(
            state.next_program,
            total and total - self._resumed_cases,
            lambda: bool(seconds and self._elapsed() >= seconds),
            1 if self._plan.engine == "revizor" else options.simulator.budgets.programs_per_batch,
        )
        saved = clock.monotonic()
        with (
            closing(
                stream(options, self._plan, allowance, self._store.folder / "afl", cluster)
            ) as batches,
            progress_bar(options.design, "cases", total, options.progress) as bar,
        ):
            bar.update(self._resumed_cases)
            for batch, outcome in batches:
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

    def _elapsed(self) -> float:
        return clock.monotonic() - self._started

    def _absorb(self, batch: native.Batch, outcome: native.BatchResult | None) -> None:
        state = self._state
        programs = programs_in(batch)
        state.next_program = programs.stop
        if outcome is None:
            state.tally.update(cases=batch["cases"], unjudged_cases=batch["cases"])
            detail = (
                f"the simulator died in one of programs {programs.start} to {programs.stop - 1}"
            )
            state.reported.setdefault("crash", Finding.of_crash(detail))
            return
        state.tally.update(counted(outcome["tally"]))
        state.control.update(counted(outcome["control"]))
        points = zip(native.catalogue()["coverage"], outcome["coverage"]["counts"], strict=True)
        state.coverage.update({name: count for name, count in points if count})
        for key, case in sorted(outcome["findings"].items(), key=lambda x: x[1]["program_number"]):
            if known := state.reported.get(key):
                count = known.occurrences + case["occurrences"]
            else:
                known = self._store.add_generated(key, case, self._described)
                count = case["occurrences"]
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
            engine=self._plan.engine,
            suites=list(self._plan.suites),
            never_reached=[
                each
                for each in native.catalogue()["coverage"]
                if each and state.coverage and each not in state.coverage
            ],
            coverage=dict(sorted(state.coverage.items())),
            control={key: control[key] for key in ("programs", "leaking_programs", "cases")},
            resumed_cases=self._resumed_cases,
            seconds=state.seconds,
            out=str(self._store.folder),
        )
        self._store.save(result, budget=self._budget, state=vars(state))
        return result
