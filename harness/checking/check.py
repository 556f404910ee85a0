"""Tests one function of a user's binary, on each processor on which other code runs."""

from dataclasses import replace
from typing import cast

from seqct.harness import engine
from seqct.harness.backends import registry
from seqct.harness.backends.model import Capability
from seqct.harness.binary.target import PROCESSORS, Target
from seqct.harness.binary.victim import NeverCalled, Victim
from seqct.harness.checking import wording
from seqct.harness.checking.examination import Examination
from seqct.harness.checking.result import CheckResult, Control
from seqct.harness.checking.trial import Trial
from seqct.harness.options import Options
from seqct.harness.protect import regions_to_protect
from seqct.harness.results.result import Finding, Tally, Verdict, totals_of, worst
from seqct.harness.results.store import Store
from seqct.harness.results.waivers import objection, waive
from seqct.harness.support.errors import UsageError

_INTEL = "-intel"  # As machine/processor.cc has it.
_LACKS = "the processor lacks"  # As machine/processor.h has it.
# Of the random pairs. Paths, aiming and taint get no less.
_SHARE_OF_A_FURTHER_PROCESSOR = 0.25


def check_target(
    target: Target, options: Options, cases: int | None = None, protect: bool = False
) -> CheckResult:
    """With `protect`, the result says what Ghost Thread would have to cover."""
    request = options.describe() | target.model_dump(mode="json") | {"cases": cases}
    with Store.opened(options.out, "check", request) as store:
        if target.software_only:
            contract = options.contract.replace("ct-", "ct+div-")
            options = replace(
                options, contract=contract, backend=registry.DEFAULT.name, design="baseline"
            )
        tour = _Tour(target, options, cases, store)
    result = tour.result()
    if protect and result.verdict == "not-constant-time":
        victim, first = next(
            each for each in tour.trials.values() if each[1].verdict == result.verdict
        )
        result = replace(
            result,
            protect=regions_to_protect(victim, first.findings + first.problems, options.seed),
        )
    result = _with_waivers(result, target)
    store.save(result)
    return result


class _Tour:
    """Goes from the oldest processor up, so that a finding names the least that it needs."""

    def __init__(self, target: Target, options: Options, cases: int | None, store: Store) -> None:
        self._target, self._options, self._store, self._cases = target, options, store, cases
        self.trials: dict[str, tuple[Victim, CheckResult]] = {}
        self._verdicts: dict[str, str] = {}
        self._limits: list[str] = []
        self._stored: set[str] = set()
        self._codes: list[tuple[object, str]] = []
        cpus = []
        for cpu in (each for each in PROCESSORS if each in (target.cpu or PROCESSORS)):
            if not (obstacle := self._obstacle(cpu)):
                cpus.append(cpu)
            elif target.cpu:
                raise UsageError(f"cannot test {cpu}: {obstacle}")
            else:
                self._leave_out(cpu, "not-tested", obstacle)

        # Only the newest shows whether the program can run at all.
        newest = Examination(Victim(target, options.seed, cpu=cpus[-1]), options.seed, cases)
        for cpu in cpus[:-1]:
            try:
                victim = Victim(target, options.seed, cpu=cpu)
            except NeverCalled as error:
                self._leave_out(cpu, "not-applicable", str(error))
                continue
            self._visit_both_vendors(Examination(victim, options.seed, cases), newest)
        self._visit_both_vendors(newest, newest)

    def _visit_both_vendors(self, examination: Examination, newest: Examination) -> None:
        self._visit(examination, newest)
        cpu, seed = examination.victim.cpu, self._options.seed
        twin = cpu + _INTEL
        if (
            self._verdicts[cpu] == "not-applicable"
            or not self._options.simulator.can(Capability.NEWER_PROCESSORS)
            or not examination.victim.process.knows_vendors()
        ):
            return
        try:
            self._visit(
                Examination(Victim(self._target, seed, cpu=twin), seed, self._cases), newest
            )
        except NeverCalled as error:
            self._leave_out(twin, "not-applicable", str(error))
        if self._verdicts[twin] != "not-applicable":
            self._verdicts[cpu] = worst(cast(Verdict, self._verdicts[each]) for each in (cpu, twin))

    def _obstacle(self, cpu: str) -> str | None:
        if cpu != PROCESSORS[0] and not self._options.simulator.can(Capability.NEWER_PROCESSORS):
            return f"the {self._options.backend} backend cannot run it"
        return None if cpu in engine.processors() else "this host cannot run it"

    def _leave_out(self, cpu: str, verdict: str, why: str) -> None:
        self._verdicts[cpu] = verdict
        self._limits.append(f"{cpu} is {verdict.replace('-', ' ')}: {why}")

    def _visit(self, examination: Examination, newest: Examination) -> None:
        victim, options = examination.victim, self._options
        twin = next((name for code, name in self._codes if code == examination.code), None)
        if twin:
            self._verdicts[victim.cpu] = self._verdicts[twin]
            return
        controls = [result.control for _, result in self.trials.values()]
        is_answered = options.design != "baseline" and any(
            each and each.findings for each in controls
        )
        examination.share = _SHARE_OF_A_FURTHER_PROCESSOR if self.trials else 1
        trial = Trial(examination, options, not self._target.software_only and not is_answered)
        if examination is not newest and (why := _why_not_applicable(trial, examination, newest)):
            return self._leave_out(victim.cpu, "not-applicable", why)
        result = trial.result(self._store, self._stored)
        self.trials[victim.cpu], self._verdicts[victim.cpu] = (victim, result), result.verdict
        if examination.code and not examination.survey["lacks"]:
            self._codes.append((examination.code, victim.cpu))

    def result(self) -> CheckResult:
        results = [result for _, result in self.trials.values()]
        cpus = {cpu: self._verdicts[cpu] for cpu in PROCESSORS if cpu in self._verdicts}
        tally = Tally()
        for each in results:
            tally.update(each.counts)
        tally["programs"] = min(tally["programs"], 1)
        findings = _distinct([finding for each in results for finding in each.findings])
        problems = _distinct([problem for each in results for problem in each.problems])
        doubts = list(dict.fromkeys(doubt for each in results for doubt in each.doubts))
        controls = [each.control for each in results if each.control]
        control = (
            Control(
                worst(each.verdict for each in controls),
                _distinct([finding for each in controls for finding in each.findings]),
            )
            if controls
            else None
        )
        return replace(
            results[0],
            **totals_of(tally),
            counts=dict(tally),
            verdict=worst(each.verdict for each in results),
            findings=findings,
            problems=problems,
            doubts=doubts,
            control=control,
            cpus=cpus,
            functions=list(dict.fromkeys(name for each in results for name in each.functions)),
            unreached=list(dict.fromkeys(side for each in results for side in each.unreached)),
            discarded_inputs=sum(each.discarded_inputs for each in results),
            libraries={path: digest for each in results for path, digest in each.libraries.items()},
            answers=wording.answers(
                self._options.design,
                findings + problems,
                doubts,
                control,
                cpus,
            ),
            limits=[
                *wording.merged_limits(
                    {cpu: result.limits for cpu, (_, result) in self.trials.items()}
                ),
                *self._limits,
            ],
        )


def _why_not_applicable(trial: Trial, older: Examination, newest: Examination) -> str | None:
    if any(each.verdict != "inconclusive" for each in trial.reported):
        return None
    if lacked := [each.detail for each in trial.reported if each.detail.startswith(_LACKS)]:
        return lacked[0]
    if not trial.reported and older.reads_no_secret and not newest.reads_no_secret:
        return "the entry reads no secret there"
    return None


def _distinct(findings: list[Finding]) -> list[Finding]:
    """The first with each identifier, which is the one that was stored."""
    first = {each.id: each for each in reversed(findings)}
    return [first[identifier] for identifier in dict.fromkeys(each.id for each in findings)]


def _with_waivers(result: CheckResult, target: Target) -> CheckResult:
    reported = result.findings + result.problems
    waived = {each.id: waiver for each in reported if (waiver := waive(each, target.waivers))}
    findings = [each for each in result.findings if each.id not in waived]
    problems = [each for each in result.problems if each.id not in waived]
    return replace(
        result,
        verdict=worst(
            [
                *(each.verdict for each in findings + problems),
                "inconclusive" if result.doubts else "pass",
            ]
        ),
        reasons=[objection(each, target.waivers) for each in findings or problems]
        + ([] if findings else result.doubts),
        findings=findings,
        problems=problems,
        waived=list(waived.values()),
    )
