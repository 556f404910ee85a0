"""Weighs the parts of a sign-off. One that did not run, or ran blind, keeps it from passing."""

from collections.abc import Sequence

from seqct.attacks.results import AttackResult
from seqct.harness.results.result import Finding, Result, Verdict, Waived, worst
from seqct.harness.results.waivers import objection, waive
from seqct.harness.suites.gadgets import GadgetResult
from seqct.harness.suites.regressions import Detection
from seqct.reports.policy import Policy
from seqct.reports.record import TargetResult

_SOURCE_OF_SUITE = {"v1": "pht", "v2": "btb", "rsb": "rsb", "v4": "stl"}


class Judge:
    def __init__(self, policy: Policy, designs: Sequence[str]) -> None:
        self._policy = policy
        self._designs = designs
        self._objections: dict[str, Verdict] = {}
        self.findings: list[Finding] = []
        self.problems: list[Finding] = []
        self.waived: list[Waived] = []

    @property
    def verdict(self) -> Verdict:
        return worst(self._objections.values())

    @property
    def reasons(self) -> list[str]:
        """Leaks first."""
        return sorted(
            self._objections, key=lambda reason: self._objections[reason] == "inconclusive"
        )

    def doubt(self, reason: str) -> None:
        self._objections[reason] = "inconclusive"

    def result(self, name: str, result: Result) -> None:
        where = f"{name} on {result.design} ({result.backend})"
        for finding in result.findings + result.problems:
            if waived := waive(finding, self._policy.waivers):
                self.waived.append(waived)
                continue
            reason = objection(finding, self._policy.waivers)
            self._objections[f"{where}: {reason}"] = finding.verdict
            (self.problems if finding.verdict == "inconclusive" else self.findings).append(finding)
        for reason in result.doubts:
            self.doubt(f"{where}: {reason}")

    def target(self, target: TargetResult) -> None:
        if target.expected != "pass" and target.check.verdict == "pass":
            self.doubt(f"the control {target.name} should be {target.expected}, and it passed")
        elif not target.is_control:
            self.result(target.name, target.check)
            self.waived += target.check.waived

    def _is_waived(self, source: str | None) -> bool:
        return any(waiver.matches_all_of(source) for waiver in self._policy.waivers)

    def gadget(self, gadget: GadgetResult) -> None:
        # A leak that the design is known to have is still a leak.
        if gadget.leaks and gadget.design in self._designs:
            if not self._is_waived(gadget.source):
                reason = (
                    f"gadgets leak through {gadget.source} on {gadget.design} ({gadget.backend})"
                )
                self._objections[reason] = "violation"
        elif not gadget.as_expected:
            self.doubt(f"{gadget} ({gadget.backend})")

    def attack(self, attack: AttackResult) -> None:
        # This one attacks the paper's trace procedure, which is not what is being signed off.
        by_stale_trace = attack.suite == "btu" and attack.expected
        if attack.leaks and attack.design in self._designs and not by_stale_trace:
            if not self._is_waived(_SOURCE_OF_SUITE.get(attack.suite)):
                self._objections[
                    f"the attack {attack.name} recovers the secret on {attack.design}"
                ] = "violation"
        elif attack.bearing != "pass":
            why = f": {attack.problem}" if attack.problem else ""
            self.doubt(f"the attack {attack.name} did not do as expected on {attack.design}{why}")

    def faults(self, faults: Sequence[Detection]) -> None:
        missed = [each.name for each in faults if not each.found]
        if len(faults) - len(missed) < self._policy.required_detection * len(faults):
            self.doubt(f"too few planted faults were found; missed: {', '.join(missed)}")
