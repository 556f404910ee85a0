"""The result of a sign-off."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from seqct.attacks.results import AttackResult
from seqct.harness.backends import registry
from seqct.harness.backends.model import Capability
from seqct.harness.campaign.fuzz import CampaignResult
from seqct.harness.checking.result import CheckResult
from seqct.harness.cost.evaluate import Row
from seqct.harness.results.result import Finding, Judgement, Totals, Verdict, Waived
from seqct.harness.suites.gadgets import GadgetResult
from seqct.harness.suites.regressions import Detection
from seqct.harness.support.summary import conclusion, count, table
from seqct.reports.defences.evidence import Evidence


@dataclass(frozen=True)
class TargetResult:
    name: str
    expected: Verdict
    check: CheckResult

    @property
    def is_control(self) -> bool:
        """It is known to fail, and does. That shows that the check can."""
        return self.expected != "pass" and self.check.verdict == self.expected


@dataclass(frozen=True, kw_only=True)
class SignoffResult(Totals, Judgement):
    """The totals are those of the campaigns on `backend`."""

    claim: str
    outside_claim: list[str]
    gem5: str  # Whether it confirmed the result, or why it did not run.
    design: str
    backend: str
    contract: str
    # What fails the sign-off. The findings of controls are with their targets.
    findings: list[Finding]
    problems: list[Finding]
    waived: list[Waived]
    confirmed_on_gem5: dict[str, bool]  # By finding.
    gadgets: list[GadgetResult]
    campaigns: list[CampaignResult]
    targets: list[TargetResult]
    attacks: list[AttackResult]
    faults: list[Detection]
    performance: list[Row]
    software_defences: list[Evidence]
    provenance: dict[str, Any]
    out: str
    # Under what the designs' authors claim. If that is another contract, only campaigns test it.
    own_claim: Verdict | None = None

    def _leaks(
        self, part: str, results: Sequence[GadgetResult | AttackResult]
    ) -> list[tuple[str, str, str]]:
        """What leaks on each design under sign-off, and then on the control."""
        subjects, rows = self.design.split(", "), []
        runs = dict.fromkeys((each.design, each.backend) for each in results)
        for design, backend in sorted(runs, key=lambda run: run[0] not in subjects):
            tested = [each for each in results if (each.design, each.backend) == (design, backend)]
            # The attack on the paper's trace procedure is not on what is being signed off.
            tested = [each for each in tested if not (each.suite == "btu" and each.expected)]
            suites = Counter(each.suite for each in tested if each.leaks)
            text = f"{suites.total() or 'none'} of {len(tested)} leak"
            if design not in subjects:
                text += ", as a control's should" * all(each.as_expected for each in tested)
            elif suites:
                text += ": " + ", ".join(f"{suite} {number}" for suite, number in suites.items())
            if odd := sum(not each.as_expected for each in tested):
                text += f"; {odd} not as expected"
            rows.append((f"{part} {design}", backend, text))
        return rows

    def lines(self) -> list[str]:
        rows = self._leaks("gadgets", self.gadgets)
        for run in self.campaigns:
            control = "{leaking_programs} of {programs} control programs leak".format_map(
                run.control
            )
            rows.append(
                (
                    f"campaign {run.design}",
                    run.backend,
                    f"{run.verdict}: {count(run.cases, 'case')}; {control}",
                )
            )
        for target in self.targets:
            note = " (as expected of a control)" if target.is_control else ""
            rows.append((target.name, target.check.backend, target.check.verdict + note))
        rows += self._leaks("attacks", self.attacks)
        if self.faults:
            found = sum(each.found for each in self.faults)
            rows.append(
                (
                    "planted faults",
                    registry.able_to(Capability.FAULTS).name,
                    f"{found} of {len(self.faults)} found",
                )
            )
        return [
            *table(("part", "backend", "result"), rows),
            "",
            f"Claim: {self.claim}",
            *(line for run in self.campaigns for line in run.closing()),
            f"gem5: {self.gem5}",
            f"Report: {self.out}/index.html",
            *conclusion(self.verdict, self.reasons, most=8),
        ]
