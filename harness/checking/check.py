"""Tests one function of a user's binary, on each processor on which other code runs."""

from dataclasses import replace

from seqct.harness import engine
from seqct.harness.backends import registry
from seqct.harness.backends.model import Capability
from seqct.harness.binary.target import PROCESSORS, Target
from seqct.harness.binary.victim import NeverCalled, Victim
from seqct.harness.checking import wording
from seqct.harness.checking.examination import Examination
from seqct.harness.checking.result import CheckResult, Control
from seqct.harness.checking.secret_use import SecretUse
from seqct.harness.checking.trial import Trial
from seqct.harness.options import Options
from seqct.harness.protect import regions_to_protect
from seqct.harness.results.result import Finding, Tally, totals_of, worst
from seqct.harness.results.store import Store
from seqct.harness.results.waivers import objection, waive
from seqct.harness.support.errors import UsageError

_LACKS = "the processor lacks"  # As machine/processor.h has it.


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
    """Goes from the newest processor down, since only that can tell what an older one lacks."""

    def __init__(self, target: Target, options: Options, cases: int | None, store: Store) -> None:
        self._target, self._options, self._cases, self._store = target, options, cases, store
        self.trials: dict[str, tuple[Victim, CheckResult]] = {}
        self._verdicts: dict[str, str] = {}
        self._limits: list[str] = []
        self._stored: set[str] = set()
        self._codes: list[tuple[object, str]] = []
        self._uses_secrets = False
        for cpu in reversed([each for each in PROCESSORS if each in (target.cpu or PROCESSORS)]):
            if not (obstacle := self._obstacle(cpu)):
                self._visit(cpu)
            elif target.cpu:
                raise UsageError(f"cannot test {cpu}: {obstacle}")
            else:
                self._leave_out(cpu, "not-tested", obstacle)

    def _obstacle(self, cpu: str) -> str | None:
        if cpu != PROCESSORS[0] and not self._options.simulator.can(Capability.NEWER_PROCESSORS):
            return f"the {self._options.backend} backend cannot run it"
        return None if cpu in engine.processors() else "this host cannot run it"

    def _leave_out(self, cpu: str, verdict: str, why: str) -> None:
        self._verdicts[cpu] = verdict
        self._limits.append(f"{cpu} is {verdict.replace('-', ' ')}: {why}")

    def _visit(self, cpu: str) -> None:
        options = self._options
        try:
            victim = Victim(self._target, options.seed, cpu=cpu)
        except NeverCalled as error:
            if not self.trials:
                raise
            return self._leave_out(cpu, "not-applicable", str(error))
        examination = Examination(victim, options.seed, self._cases)
        twin = next((name for code, name in self._codes if code == examination.code), None)
        if twin and not examination.survey["lacks"]:
            self._verdicts[cpu] = self._verdicts[twin]
            return None
        controls = [result.control for _, result in self.trials.values()]
        needs_control = not self._target.software_only and not any(
            each and each.findings for each in controls
        )
        trial = Trial(
            examination,
            options,
            needs_control or (options.design == "baseline" and not self._target.software_only),
        )
        use = (
            SecretUse.surveyed(victim, examination.survey)
            if examination.survey.get("plans")
            else None
        )
        lacked = [each.detail for each in trial.reported if each.detail.startswith(_LACKS)]
        if self.trials and all(each.verdict == "inconclusive" for each in trial.reported):
            if lacked:
                return self._leave_out(cpu, "not-applicable", lacked[0])
            if self._uses_secrets and use and use.reads_none and not trial.reported:
                return self._leave_out(cpu, "not-applicable", "the entry reads no secret there")
        self._uses_secrets |= bool(use and not use.doubts)
        self.trials[cpu] = victim, trial.result(self._store, self._stored)
        self._verdicts[cpu] = self.trials[cpu][1].verdict
        if examination.code:
            self._codes.append((examination.code, cpu))
        return None

    def result(self) -> CheckResult:
        results = [result for _, result in self.trials.values()]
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
            cpus=dict(reversed(self._verdicts.items())),
            functions=list(dict.fromkeys(name for each in results for name in each.functions)),
            unreached=list(dict.fromkeys(side for each in results for side in each.unreached)),
            discarded_inputs=sum(each.discarded_inputs for each in results),
            libraries={path: digest for each in results for path, digest in each.libraries.items()},
            answers=wording.answers(
                self._options.design,
                findings + problems,
                doubts,
                control,
                dict(reversed(self._verdicts.items())),
            ),
            limits=[
                *wording.merged_limits(
                    {cpu: result.limits for cpu, (_, result) in self.trials.items()}
                ),
                *reversed(self._limits),
            ],
        )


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
