"""What the verbs return. `dataclasses.asdict` of a result is its JSON."""

import hashlib
import shlex
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, cast

from seqct.harness import engine
from seqct.harness.conditions import Conditions
from seqct.harness.support.summary import Json, conclusion, count

Verdict = Literal["pass", "inconclusive", "violation", "not-constant-time"]
Tally = Counter[str]

LEAKS: tuple[Verdict, ...] = ("violation", "not-constant-time")
_SEVERITY: tuple[Verdict, ...] = ("pass", "inconclusive", *LEAKS)
_NO_CAUSE: engine.Cause = {
    "source": "sequential",
    "origin": 0,
    "pc_in_crypto": True,
    "origin_in_crypto": True,
    "transmitter": "",
    "instruction": "",
    "origin_instruction": "",
    "detail": "",
}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=_SEVERITY.index, default="pass")


@dataclass(frozen=True)
class Location:
    """An instruction. `address` is the one in its ELF file, as objdump shows it."""

    address: str
    function: str
    instruction: str = ""
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        source = f" ({self.file}:{self.line})" if self.file else ""
        text = f": {self.instruction}" if self.instruction else ""
        return f"{self.function} at {self.address}{source}{text}"


# From a run-time address, its instruction, and whether that is crypto code.
Locator = Callable[[int, str, bool], Location]


@dataclass(frozen=True)
class Finding:
    """A leak, or, in a result's `problems`, something that kept a case from being judged."""

    id: str
    kind: str
    source: str
    redirect: bool
    in_scope: bool
    transmitter: str
    function: str
    address: str
    instruction: str
    file: str | None
    line: int | None
    mispredicted: Location | None
    detail: str = ""
    caused_by_fault: bool = False
    occurrences: int = 1
    path: str | None = None
    # Further instructions of the same line, or without lines of the same function, that leak alike.
    also: list[Location] = field(default_factory=list)
    # The functions that it was inlined into, and then the calls that led to it.
    callers: list[Location] = field(default_factory=list)
    symbol: str = ""  # Of `function`, as the linker knows it.
    cpu: str = ""  # The oldest processor that showed it, and that a replay needs.
    # For a leak through timing: what the wrong path took, and what had to wait because of that.
    resource: str | None = None
    delayed: Location | None = None

    @classmethod
    def of(cls, cause: engine.Cause, identity: Iterable[object], locate: Locator) -> "Finding":
        """`identity` is whatever makes two findings the same one."""
        cause = _NO_CAUSE | cause
        at = locate(cause["pc"], cause["instruction"], cause["pc_in_crypto"])
        origin = (cause["origin"], cause["origin_instruction"], cause["origin_in_crypto"])
        delayed = cause.get("delayed")
        return cls(
            id=hashlib.sha256(repr(list(identity)).encode()).hexdigest()[:12],
            kind=cause["kind"],
            source=cause["source"],
            redirect=cause["pc_in_crypto"] and not cause["origin_in_crypto"],
            in_scope=cause["pc_in_crypto"] or cause["origin_in_crypto"],
            transmitter=cause["transmitter"],
            mispredicted=locate(*origin) if cause["origin"] else None,
            detail=cause["detail"],
            caused_by_fault=cause.get("caused_by_fault", False),
            resource=cause.get("resource") or None,
            delayed=locate(delayed, cause["delayed_instruction"], cause["origin_in_crypto"])
            if delayed
            else None,
            **vars(at),
        )

    @classmethod
    def of_ending(cls, ending: engine.Ending, locate: Locator) -> "Finding":
        """For a run that did not finish."""
        kind = ending["kind"]
        assert kind != "finished"
        return cls.of(
            {"kind": kind, "pc": ending["pc"], "detail": ending["detail"]}, [kind], locate
        )

    @classmethod
    def of_crash(cls, detail: str) -> "Finding":
        """For a process that died, and so left no address."""
        cause: engine.Cause = {"kind": "crash", "pc": 0, "detail": detail}
        return cls.of(cause, ["crash"], lambda *_: Location("", ""))

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Finding":
        mispredicted = data["mispredicted"] and Location(**data["mispredicted"])
        also = [Location(**other) for other in data["also"]]
        callers = [Location(**each) for each in data.get("callers", ())]
        delayed = Location(**data["delayed"]) if data.get("delayed") else None
        return replace(
            cls(**data), mispredicted=mispredicted, also=also, callers=callers, delayed=delayed
        )

    @property
    def location(self) -> Location:
        return Location(self.address, self.function, self.instruction, self.file, self.line)

    @property
    def sites(self) -> list[Location]:
        return [self.location, *self.also]

    @property
    def verdict(self) -> Verdict:
        return next((leak for leak in LEAKS if leak == self.kind), "inconclusive")

    def __str__(self) -> str:
        if self.kind == "violation":
            scope = ", redirected" if self.redirect else "" if self.in_scope else ", out of scope"
            advice = ". Its time depends on its operands: the software can avoid it" * (
                self.source == "latency"
            )
            if self.delayed:
                advice = f"; through the {self.resource} it delays {self.delayed}"
            return (
                f"leak through {self.source} ({self.transmitter}{scope}) in {self.location}{advice}"
            )
        if self.kind == "not-constant-time":
            return f"secret-dependent {self.transmitter} in {self.location}"
        return f"{self.kind} in {self.location}: {self.detail}" if self.address else self.detail


@dataclass(frozen=True)
class Waived:
    finding: Finding
    reason: str
    expires: str


@dataclass(frozen=True, kw_only=True)
class Totals:
    cases: int
    effective_cases: int
    programs: int
    mean_instructions: float
    replayed_share: float


def counted(tally: engine.Tally) -> Tally:
    return Counter(cast(dict[str, int], tally))


def totals_of(tally: Tally) -> Json:
    """The fields of Totals."""
    return {
        "cases": tally["cases"],
        "effective_cases": tally["effective_cases"],
        "programs": tally["programs"],
        "mean_instructions": round(tally["instructions"] / max(tally["simulated_cases"], 1), 1),
        "replayed_share": round(tally["replayed_branches"] / max(tally["crypto_branches"], 1), 4),
    }


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """The last base of a result, which puts these first in its JSON."""

    verdict: Verdict
    reasons: list[str]


@dataclass(frozen=True, kw_only=True)
class Result(Totals, Conditions, Judgement):
    """The outcome of testing one design against one contract."""

    findings: list[Finding]
    problems: list[Finding]
    doubts: list[str]  # Why finding nothing would not be a pass, apart from the problems.
    counts: dict[str, int]
    out: str | None = None

    def lines(self) -> list[str]:
        lines = [*self.heading(), *self.notes()]
        for each in self.findings + self.problems:
            lines += ["", str(each)]
            lines += [f"  and in {other}" for other in each.also]
            lines += [f"  from {caller}" for caller in each.callers]
            lines += [f"  speculation began in {each.mispredicted}"] if each.mispredicted else []
            lines += [f"  on {each.cpu}"] if each.cpu else []
            lines += [f"  seqct replay {shlex.quote(each.path)}"] if each.path else []
        told = {str(each) for each in self.findings + self.problems}
        reasons = [each for each in self.reasons if each not in told]
        return [*lines, "", *self.closing(), *conclusion(self.verdict, reasons)]

    def heading(self) -> list[str]:
        return [
            f"{self.design}{f' with the fault {self.fault}' if self.fault else ''} "
            f"against {self.contract} on the {self.backend} backend",
            f"{count(self.cases, 'case')}, {self.effective_cases:,} of them effective; "
            f"{count(self.programs, 'program')} of "
            f"{count(round(self.mean_instructions), 'instruction')}; "
            f"{self.replayed_share:.1%} of crypto branches replayed",
        ]

    def notes(self) -> list[str]:
        return []

    def closing(self) -> list[str]:
        return []


def summarise(tally: Tally, reported: Iterable[Finding], doubts: Iterable[str] = ()) -> Json:
    """The fields of a Result that follow from what was counted and found.

    `doubts` are further reasons why finding nothing would not be a pass.
    """
    reported = list(reported)
    findings = [each for each in reported if each.verdict != "inconclusive"]
    problems = [each for each in reported if each.verdict == "inconclusive"]
    verdict = worst(each.verdict for each in reported)
    doubts = list(doubts)
    # A secret-dependent program has no effective cases, and a crash has said why it has none.
    explained = problems or verdict == "not-constant-time"
    if not explained and 2 * tally["effective_cases"] <= tally["cases"]:
        doubts.append(f"only {tally['effective_cases']} of {tally['cases']} cases were effective")
    reasons = [str(each) for each in findings] or [*map(str, problems), *doubts]
    return {
        "doubts": doubts,
        "verdict": worst([verdict, "inconclusive" if doubts else "pass"]),
        "reasons": reasons,
        **totals_of(tally),
        "findings": findings,
        "problems": problems,
        "counts": dict(tally),
    }
