"""The result of `check`."""

from dataclasses import dataclass, field

from seqct.harness.protect import Protection
from seqct.harness.results.result import Finding, Location, Result, Verdict, Waived
from seqct.harness.support.summary import count

_FUNCTIONS_SHOWN = 8


@dataclass(frozen=True)
class Control:
    """The same test on `baseline`, which has no defence. It ends at the first leak."""

    verdict: Verdict
    findings: list[Finding]


@dataclass(frozen=True)
class Unreached:
    """The side of a branch that public inputs decide, and that no input took."""

    branch: Location
    side: str  # "taken" or "not taken".


@dataclass(frozen=True, kw_only=True)
class CheckResult(Result):
    elf: str
    entry: str
    branches: dict[str, int]  # How many static crypto branches have each status.
    # The crypto functions that ran, busiest first. This shows which implementation was tested.
    functions: list[str]
    software_only: bool = False
    control: Control | None = None
    waived: list[Waived] = field(default_factory=list)
    cpus: dict[str, str] = field(default_factory=dict)  # A verdict, not-applicable or not-tested.
    calls: int = 1  # Of the entry function.
    unreached: list[Unreached] = field(default_factory=list)
    discarded_inputs: int = 0  # Whose sequential run faulted, timed out or left its object.
    unread_secrets: list[str] = field(default_factory=list)  # By the sequential path.
    secrets_read_early: list[str] = field(default_factory=list)
    libraries: dict[str, str] = field(default_factory=dict)  # The SHA-256 of each, by path.
    answers: list[str] = field(default_factory=list)  # What a maintainer wants to know.
    limits: list[str] = field(default_factory=list)  # What a pass would not cover.
    protect: Protection | None = None

    def heading(self) -> list[str]:
        how = "in software only" if self.software_only else super().heading()[0]
        # Only a pair with equal contract traces is measured.
        length = f"; {count(round(self.mean_instructions), 'instruction')} in a run"
        return [
            f"{self.entry} of {self.elf}: {how}",
            f"{count(self.cases, 'case')}, {self.effective_cases:,} of them effective; "
            f"{count(self.calls, 'call')}{length if self.mean_instructions else ''}",
        ]

    def notes(self) -> list[str]:
        counts = ", ".join(f"{number} {status}" for status, number in self.branches.items())
        more = ", ..." if len(self.functions) > _FUNCTIONS_SHOWN else ""
        replayed = f"; {self.replayed_share:.1%} replayed" if self.mean_instructions else ""
        traced = [
            f"Crypto branches: {counts or 'none'}{replayed}",
            f"Ran: {', '.join(self.functions[:_FUNCTIONS_SHOWN]) or 'no crypto branch'}{more}",
        ]
        return [
            *([] if self.software_only else traced),
            *([f"Libraries: {', '.join(self.libraries)}"] if self.libraries else []),
            *(self.protect.lines() if self.protect else []),
        ]

    def closing(self) -> list[str]:
        return [
            *(
                f"Waived until {each.expires} ({each.reason}): {each.finding}"
                for each in self.waived
            ),
            *(f"Note: {each}" for each in self.limits),
            *([f"Processors: {'; '.join(map(': '.join, self.cpus.items()))}"] if self.cpus else []),
            *self.answers,
        ]
