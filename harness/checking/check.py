"""Tests one function of a user's binary: in software, on a design, and on the control."""

from collections import Counter
from dataclasses import replace

from seqct.harness.backends import registry
from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.harness.checking import wording
from seqct.harness.checking.examination import Examination, Outcome
from seqct.harness.checking.result import CheckResult, Control, Unreached
from seqct.harness.checking.secret_use import SecretUse
from seqct.harness.options import Options
from seqct.harness.protect import regions_to_protect
from seqct.harness.results.result import Finding, summarise, worst
from seqct.harness.results.store import Store
from seqct.harness.results.waivers import objection, waive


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
        victim = Victim(target, options.seed)
        result = _Trial(victim, options, cases).result(store)
    if protect and result.verdict == "not-constant-time":
        result = replace(
            result,
            protect=regions_to_protect(victim, result.findings + result.problems, options.seed),
        )
    result = _with_waivers(result, target)
    store.save(result)
    return result


class _Trial:
    def __init__(self, victim: Victim, options: Options, cases: int | None) -> None:
        self._victim, self._options = victim, options
        self._examination = examination = Examination(victim, options.seed, cases)
        self._control: Outcome | None = None
        self._doubts: list[str] = []
        unprotected = replace(options, design="baseline", fault="", backend=registry.DEFAULT.name)
        if options.simulator.hides_leaks:
            self._control = examination.attack(unprotected)
            self._outcome = examination.attack(options, aimed_by=self._control)
            self._doubts += self._second_opinion(self._control)
            return
        self._outcome = examination.attack(options)
        if not victim.target.software_only:
            is_control = options == unprotected
            self._control = (
                self._outcome
                if is_control
                else examination.attack(unprotected, stops_at_a_leak=True)
            )

    def _second_opinion(self, control: Outcome) -> list[str]:
        """gem5's x86 has false dependencies that hide even a compiled textbook Spectre v1."""
        options, examination = self._options, self._examination

        def window(finding: Finding) -> tuple[str, str]:
            return finding.source, (finding.mispredicted or finding).function

        if options.design in registry.DEFAULT.designs:
            told = f"{options.backend} does not show this"
            other = replace(options, backend=registry.DEFAULT.name)
            found = (control if other == control.options else examination.attack(other)).reported
            shown = self._outcome.reported
        else:
            # A user's CPU runs on gem5 alone. It can claim the leaks that gem5 shows without it.
            told, found = f"{options.backend} does not show this even on baseline", control.reported
            unprotected = replace(options, design="baseline")
            shown = examination.attack(unprotected, aimed_by=control).reported if found else []
        return [
            f"{told}, but the embedded backend finds a {each}"
            for each in found
            if window(each) not in map(window, shown)
        ]

    def result(self, store: Store) -> CheckResult:
        victim, examination, outcome = self._victim, self._examination, self._outcome
        survey = examination.survey
        use = SecretUse.surveyed(victim, survey) if survey.get("plans") else SecretUse()
        # A run that ended early has said why it read no secret.
        stopped = any(
            each.verdict == "inconclusive" and each.kind != "taint-only"
            for each in outcome.reported
        )
        doubts = self._doubts + ([] if stopped else use.doubts)
        examination.keep(outcome, store)
        control = None
        if self._control:
            if self._control is not outcome:
                self._control.sites = [
                    each
                    for each in self._control.sites
                    if each.finding.kind == "violation" or each.finding.mispredicted
                ]
                examination.keep(self._control, store, "control")
            shared = [
                each
                for each in outcome.reported
                if each.kind == "not-constant-time" or not each.mispredicted
            ]
            reported = self._control.reported + (shared if self._control is not outcome else [])
            verdict = worst(
                [*(each.verdict for each in reported), "inconclusive" if use.doubts else "pass"]
            )
            control = Control(
                verdict, [each for each in self._control.reported if each.verdict != "inconclusive"]
            )
        sides = survey.get("unreached", [])
        victim.look_up(each["pc"] for each in sides)
        unreached = [
            Unreached(
                victim.locate(each["pc"], each["instruction"]),
                "taken" if each["taken"] else "not taken",
            )
            for each in sides
        ]
        discarded = survey.get("discarded", 0) + outcome.discarded
        summary = summarise(outcome.tally, outcome.reported, doubts)
        return CheckResult(
            **self._options.describe(),
            **summary,
            elf=str(victim.target.elf),
            entry=victim.target.entry,
            branches=dict(Counter(each["status"] for each in outcome.branches.values())),
            functions=examination.functions(outcome),
            software_only=victim.target.software_only,
            control=control,
            calls=survey.get("calls", 0),
            unreached=unreached,
            discarded_inputs=discarded,
            unread_secrets=use.unread,
            secrets_read_early=victim.read_early,
            libraries=victim.process.library_hashes(),
            answers=wording.answers(
                self._options.design, outcome.reported, summary["doubts"], control
            ),
            limits=wording.limits(examination, unreached, use.unread, discarded),
            out=str(store.folder),
        )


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
