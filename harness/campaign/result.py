"""What a campaign has counted so far, and the result that follows from it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import cast

from seqct.harness import engine
from seqct.harness.results.result import Finding, Result, Tally, Verdict, counted
from seqct.harness.support.summary import count

# For each class of instruction, how often it ran on each kind of wrong path.
Classes = dict[str, Tally]

# A campaign of this size runs every class that it generates on many of the control's wrong paths.
CASES_FOR_EVERY_CLASS = 100_000


@dataclass(frozen=True, kw_only=True)
class CampaignResult(Result):
    engine: str
    suites: list[str]
    coverage: dict[str, int]  # The points reached, and how often.
    never_reached: list[str]
    control: dict[str, int]
    resumed_cases: int
    seconds: float
    # Results in format 1 lack the rest.
    instruction_classes: dict[str, dict[str, int]] = field(default_factory=dict)
    control_classes: dict[str, dict[str, int]] = field(default_factory=dict)
    classes_not_run: list[str] = field(default_factory=list)  # On any wrong path of the control.
    cpu: str = "x86-64"  # The newest processor whose instructions the programs had.
    mispredicting_share: float = 0  # Of the programs, on the design under test.
    limits: list[str] = field(default_factory=list)  # What a pass does not cover.
    # The verdict under the contract and observer that the design's authors claim, if that was
    # tested, and those two in words, if it took a second campaign.
    own_claim: Verdict | None = None
    claimed: str | None = None

    def notes(self) -> list[str]:
        leaking, programs = self.control["leaking_programs"], self.control["programs"]
        notes = [
            f"Control: {leaking:,} of {count(programs, 'program')} leak on baseline",
            f"Programs: {self.mispredicting_share:.0%} mispredict on this design, "
            f"and {self.counts.get('small_core_programs', 0):,} ran on the small core",
        ]
        if repeated := self.counts.get("repeated_cases"):
            notes.append(
                f"Partners: {repeated:,} took their input's steps on every path, "
                "and so have its timing"
            )
        if self.control_classes:
            situations = f"{len(self.coverage)} microarchitectural situations; "
            notes.append(
                f"Coverage: {situations if self.coverage else ''}on the control's "
                f"wrong paths, {len(self.control_classes)} of "
                f"{len(self.control_classes) + len(self.classes_not_run)} classes of instruction"
            )
        return [*notes, *(f"Limit: {each}" for each in self.limits), f"Results: {self.out}"]

    def closing(self) -> list[str]:
        return (
            [f"What {self.design} itself claims, {self.claimed}: {self.own_claim}"]
            if self.claimed
            else []
        )


@dataclass
class State:
    """All that a campaign needs in order to carry on."""

    next_program: int = 0
    seconds: float = 0
    tally: Tally = field(default_factory=Tally)
    control: Tally = field(default_factory=Tally)
    coverage: Tally = field(default_factory=Tally)
    classes: Classes = field(default_factory=dict)
    control_classes: Classes = field(default_factory=dict)
    generated: Tally = field(default_factory=Tally)  # Every class, and the batches that had it.
    classified_cases: int = 0  # Those for which the classes were measured.
    reported: dict[str, Finding] = field(default_factory=dict)
    script_sha256: str = ""  # Of a design that is a gem5 script.

    def __post_init__(self) -> None:
        tallies = [self.tally, self.control, self.coverage, self.generated]
        tallies += [*self.classes.values(), *self.control_classes.values()]
        counts = [number for each in tallies for number in each.values()]
        counts.append(self.classified_cases)
        if not all(0 <= each < 2**63 for each in (self.next_program, self.seconds, *counts)):
            raise ValueError("a count is out of range")

    def count(self, outcome: engine.BatchResult, has_coverage: bool) -> None:
        self.tally.update(counted(outcome["tally"]))
        self.tally.update(cast(dict[str, int], outcome["counts"]))
        self.control.update(counted(outcome["control"]))
        if has_coverage:
            points = zip(engine.catalogue()["coverage"], outcome["coverage"]["counts"], strict=True)
            self.coverage.update({name: hits for name, hits in points if name and hits})
        _add(self.classes, outcome["classes"])
        _add(self.control_classes, outcome["control_classes"])
        self.generated.update(
            {name: int(had) for name, had in outcome["generated_classes"].items()}
        )
        self.classified_cases += outcome["tally"]["cases"]

    def of_control(self, design: str) -> tuple[Tally, Classes]:
        """A campaign on baseline has no separate control, unless its contract allows leaks."""
        if design == "baseline" and not self.control["programs"]:
            return self.tally, self.classes
        return self.control, self.control_classes

    def limits(self, classes_not_run: list[str]) -> list[str]:
        limits = []
        if classes_not_run:
            limits.append(f"no wrong path of the control ran {', '.join(classes_not_run)}")
        if unmeasured := self.tally["cases"] - self.classified_cases:
            limits.append(
                f"what ran on wrong paths was not measured in {count(unmeasured, 'case')}"
            )
        if unmodelled := self.tally["unmodelled_cases"]:
            limits.append(
                f"{unmodelled:,} partners had their input's hardware trace, "
                "and only taint says that they have its contract trace"
            )
        if skipped := self.tally["skipped_programs"]:
            limits.append(f"Revizor could not finish {count(skipped, 'program')}, now skipped")
        return limits

    def doubts(self, design: str, generates: bool) -> list[str]:
        """`generates` is false where the user gave the programs."""
        control, classes = self.of_control(design)
        doubts = []
        if not control["leaking_programs"]:
            doubts.append(
                f"the control found no leak in {control['programs']} programs on baseline"
            )
        missed = [name for name, had in self.generated.items() if had and name not in classes]
        if missed and generates and self.classified_cases >= CASES_FOR_EVERY_CLASS:
            doubts.append(
                "these classes of instruction were generated, "
                f"but never ran on a wrong path of the control: {', '.join(missed)}"
            )
        return doubts


def _add(total: Classes, more: dict[str, dict[str, int]]) -> None:
    for name, counts in more.items():
        total.setdefault(name, Counter()).update(counts)
