"""A victim on one processor: in software, on a design, and on the control."""

from collections import Counter
from dataclasses import replace

from seqct.harness.backends import registry
from seqct.harness.checking import wording
from seqct.harness.checking.examination import Examination, Outcome
from seqct.harness.checking.result import CheckResult, Control, Unreached
from seqct.harness.checking.secret_use import SecretUse
from seqct.harness.options import Options
from seqct.harness.results.result import Finding, summarise, worst
from seqct.harness.results.store import Store


class Trial:
    def __init__(self, examination: Examination, options: Options, needs_control: bool) -> None:
        self._victim, self._options, self._examination = examination.victim, options, examination
        self._control: Outcome | None = None
        self._doubts: list[str] = []
        unprotected = replace(options, design="baseline", fault="", backend=registry.DEFAULT.name)
        if options.simulator.hides_leaks:
            self._control = examination.attack(unprotected)
            self._outcome = examination.attack(options, aimed_by=self._control)
            self._doubts += self._second_opinion(self._control)
            return
        self._outcome = examination.attack(options)
        if needs_control:
            is_control = options == unprotected
            self._control = (
                self._outcome
                if is_control
                else examination.attack(unprotected, stops_at_a_leak=True)
            )

    @property
    def reported(self) -> list[Finding]:
        return self._outcome.reported

    def _second_opinion(self, control: Outcome) -> list[str]:
        """gem5's x86 has false dependencies that can hide even a compiled Spectre v1."""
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

    def result(self, store: Store, stored: set[str]) -> CheckResult:
        """`stored` names the findings that other processors have shown, and grows."""
        victim, examination, outcome = self._victim, self._examination, self._outcome
        survey = examination.survey
        use = SecretUse.surveyed(victim, survey) if survey.get("plans") else SecretUse()
        # A run that ended early has said why it read no secret.
        stopped = any(
            each.verdict == "inconclusive" and each.kind != "taint-only"
            for each in outcome.reported
        )
        doubts = self._doubts + ([] if stopped else use.doubts)
        examination.keep(outcome, store, stored)
        control = None
        if self._control:
            if self._control is not outcome:
                self._control.sites = [
                    each
                    for each in self._control.sites
                    if each.finding.kind == "violation" or each.finding.mispredicted
                ]
                examination.keep(self._control, store, stored, "control")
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
        return CheckResult(
            **self._options.describe(),
            **summarise(outcome.tally, outcome.reported, doubts),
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
            limits=wording.limits(examination, unreached, use.unread, discarded)
            + wording.limits_of_control(self._control, self._options.design),
            out=str(store.folder),
        )
