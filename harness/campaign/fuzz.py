"""`fuzz`: a campaign of generated programs, with a control on the baseline."""

import dataclasses
import hashlib
import time as clock
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Unpack

from seqct.harness import engine as native
from seqct.harness.backends import gem5
from seqct.harness.backends.model import Capability
from seqct.harness.binary.target import PROCESSORS
from seqct.harness.campaign.batches import SUITES, Allowance, Plan, programs_in, stream
from seqct.harness.campaign.dump import Dump
from seqct.harness.campaign.result import CampaignResult as CampaignResult
from seqct.harness.campaign.result import Classes, State
from seqct.harness.options import Options, SharedOptions, StrPath, require_one_of, require_positive
from seqct.harness.results.result import Finding, Verdict, summarise
from seqct.harness.results.store import RESULTS, Store, read_results
from seqct.harness.revizor import files
from seqct.harness.revizor.config import Config
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import reading, typed
from seqct.harness.support.progress import progress_bar
from seqct.harness.support.summary import Json

_SECONDS_BETWEEN_SAVES = 1.0
_OWN_CLAIM = "own-claim"


def parse_suites(suite: str | Sequence[str], known: tuple[str, ...] = SUITES) -> list[str]:
    names = [name.strip() for name in (suite.split(",") if isinstance(suite, str) else suite)]
    for name in names or [""]:
        require_one_of(name, known, "suite")
    return [name for name in known if name in names]


def _begun_with(folder: StrPath | None) -> tuple[Sequence[str], str]:
    """A campaign carries on with the suites and the processor that there were when it began."""
    if folder is None or not Path(folder, RESULTS).exists():
        return SUITES, ""
    with reading(Path(folder, RESULTS)):
        request = read_results(folder)["request"]
        cpu = typed(str, request.get("cpu", PROCESSORS[0]))
        return typed(list[str], request.get("suites", SUITES)), cpu


def fuzz(
    *,
    suite: str | Sequence[str] | None = None,
    engine: str = "random",
    cpu: str | None = None,
    cases: int | None = None,
    time: float | None = None,
    resume: bool = False,
    cluster: str | None = None,
    test_case: Sequence[StrPath] = (),
    config: StrPath | None = None,
    dump: StrPath | None = None,
    **shared: Unpack[SharedOptions],
) -> CampaignResult:
    """Tests programs for `cases` cases or `time` seconds, whichever ends first.

    `suite` is all of them by default, and `cpu` the newest that can run. `test_case` and `config`
    are Revizor's files. The folder `dump` gets each program as assembly.
    """
    revizor = Config.read(config)
    options = revizor.with_given(shared)
    require_positive(cases, "cases")
    require_positive(time, "time")
    if resume and options.out is None:
        raise UsageError("--resume needs the --out of the campaign to carry on")
    if engine == "afl" and (cluster or test_case):
        raise UsageError("the afl engine takes neither --cluster nor --test-case")
    earlier_suites, earlier_cpu = _begun_with(options.out if resume else None)
    suites = tuple(parse_suites(earlier_suites if suite is None else suite))
    code = tuple(files.assemble(Path(each)) for each in test_case)
    plan = Plan("revizor" if code else engine, suites, revizor.generator, code, cpu or earlier_cpu)
    if plan.engine != "revizor" and plan.generator:
        raise UsageError(f"{config}: '{next(iter(plan.generator))}' needs --engine revizor")
    programs = None if dump is None else Dump(dump, resume)
    return Campaign(options, plan, cases, time, resume).run(cluster, programs)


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
        self._plan = plan = plan.on(options)
        claimed = options.claimed()
        self._tests_the_claim = claimed == options
        # Most designs claim only what a campaign tests by default.
        default = Options()
        is_usual = (claimed.contract, claimed.observer) == (default.contract, default.observer)
        self._claim = None if self._tests_the_claim or is_usual else claimed
        self._claim_verdict: Verdict | None = None
        self._described = options.describe()
        programs = vars(plan) | {
            "test_cases": [hashlib.sha256(each).hexdigest() for each in plan.test_cases]
        }
        self._store = Store(options.out, "fuzz", self._described | programs)
        self._budget: Json = {"cases": cases, "time": time}
        self._state = State()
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
        if previous:
            self._store.mark_stale()
        if not any(self._budget.values()):
            self._budget["cases"] = options.simulator.budgets.campaign_cases
        self._resumed_cases = self._state.tally["cases"]
        self._started = clock.monotonic() - self._state.seconds

    def _take_over(self, previous: Json, resume: bool) -> None:
        if resume:
            self._state = typed(State, previous["state"])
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

    def run(self, cluster: str | None = None, dump: Dump | None = None) -> CampaignResult:
        options, state = self._options, self._state
        total, seconds = self._budget["cases"], self._budget["time"]
        if seconds and self._claim:
            seconds /= 2
        allowance = Allowance(
            state.next_program,
            total and total - self._resumed_cases,
            lambda: bool(seconds and self._elapsed() >= seconds),
            1 if self._plan.engine == "revizor" else options.simulator.budgets.programs_per_batch,
            keeps_programs=bool(dump),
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
                if dump and outcome:
                    dump.write(batch["first_program"], outcome["programs"])
                self._absorb(batch, outcome)
                bar.set_postfix(findings=len(state.reported), refresh=False)
                bar.update(batch["cases"])
                if (
                    len(state.reported) > known
                    or clock.monotonic() > saved + _SECONDS_BETWEEN_SAVES
                ):
                    self._save(["the campaign has not finished"])
                    saved = clock.monotonic()
        idle = cluster and state.tally["cases"] == self._resumed_cases and allowance.is_over()
        doubts = [f"no worker at {cluster} ran anything in time"] if idle else []
        if self._claim:
            self._save(["the campaign has not finished"])
            self._test_own_claim(self._claim, cluster)
        return self._save(doubts)

    def _test_own_claim(self, claimed: Options, cluster: str | None) -> None:
        """A second campaign, of as many cases, under what the design's authors claim."""
        seconds = self._budget["time"]
        second = Campaign(
            dataclasses.replace(claimed, out=self._store.folder / _OWN_CLAIM),
            self._plan,
            self._state.tally["cases"] or None,
            seconds and seconds / 2,
            resume=bool(self._resumed_cases),
            restart=not self._resumed_cases,
        )
        self._claim_verdict = second.run(cluster).verdict

    def _elapsed(self) -> float:
        return clock.monotonic() - self._started

    def _absorb(self, batch: native.Batch, outcome: native.BatchResult | None) -> None:
        state = self._state
        programs = programs_in(batch)
        # AFL++ gives each program fewer cases than the other engines do.
        state.next_program = (
            programs.start + outcome["tally"]["programs"] if outcome else programs.stop
        )
        if outcome is None:
            state.tally.update(cases=batch["cases"], unjudged_cases=batch["cases"])
            detail = (
                f"the simulator died in one of programs {programs.start} to {programs.stop - 1}"
            )
            state.reported.setdefault("crash", Finding.of_crash(detail))
            return
        state.count(outcome, self._options.simulator.can(Capability.COVERAGE))
        for key, case in sorted(outcome["findings"].items(), key=lambda x: x[1]["program_number"]):
            known = state.reported.get(key)
            count = case["occurrences"] + (known.occurrences if known else 0)
            # The occurrence that is kept is one that replays in the most places.
            if not known or case["program"]["cpu"] < known.cpu:
                known = self._store.add_generated(key, case, self._described)
            state.reported[key] = dataclasses.replace(known, occurrences=count)

    def _limits(self, not_run: list[str]) -> list[str]:
        limits = self._state.limits(not_run)
        if self._plan.engine != "revizor" and self._plan.cpu != PROCESSORS[-1]:
            limits.append(f"no program had instructions beyond those of {self._plan.cpu}")
        return limits

    def _save(self, doubts: list[str]) -> CampaignResult:
        state = self._state
        state.seconds = round(self._elapsed(), 3)
        control, control_classes = state.of_control(self._options.design)
        doubts += state.doubts(self._options.design, not self._plan.test_cases)
        summary = summarise(state.tally, state.reported.values(), doubts)
        not_run = [name for name in state.generated if name not in control_classes]
        claim = self._claim or self._options
        result = CampaignResult(
            **self._described,
            **summary,
            own_claim=summary["verdict"] if self._tests_the_claim else self._claim_verdict,
            claimed=f"{claim.contract} to the observer '{claim.observer}'" if self._claim else None,
            limits=self._limits(not_run),
            engine=self._plan.engine,
            suites=list(self._plan.suites),
            cpu=self._plan.cpu,
            never_reached=[
                each
                for each in native.catalogue()["coverage"]
                if each and state.coverage and each not in state.coverage
            ],
            coverage=dict(sorted(state.coverage.items())),
            instruction_classes=_plain(state.classes),
            control_classes=_plain(control_classes),
            classes_not_run=not_run,
            mispredicting_share=round(
                state.tally["mispredicting_programs"] / max(state.tally["programs"], 1), 4
            ),
            control={key: control[key] for key in ("programs", "leaking_programs", "cases")},
            resumed_cases=self._resumed_cases,
            seconds=state.seconds,
            out=str(self._store.folder),
        )
        self._store.save(result, budget=self._budget, state=vars(state))
        return result


def _plain(classes: Classes) -> dict[str, dict[str, int]]:
    return {name: dict(sorted(counts.items())) for name, counts in sorted(classes.items())}
