"""Judges what an attack recovered."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from seqct.attacks.model import Attack, Recovery
from seqct.harness import engine
from seqct.harness.options import Options
from seqct.harness.results.result import Verdict
from seqct.harness.support.summary import by_design, conclusion

# An attack that should work must recover this share of the bytes.
_RELIABLE = 0.99
# Guesses count as a leak when luck would do as well less often than this.
_SIGNIFICANCE = 1e-6
# A user's own gem5 CPU has no entry in the catalogue, and is expected to leak through nothing.
_CUSTOM_DESIGN: engine.DesignEntry = {"name": "", "leaks_through": [], "replays": False}

Trial = tuple[bytes, Recovery]  # A secret, and what was recovered of it.


@dataclass(frozen=True)
class AttackResult:
    name: str
    suite: str
    design: str
    backend: str
    leaks: bool
    expected: bool
    recovered_hex: str
    secret_hex: str
    bytes_recovered: int  # Those that are right in every bit of `mask`.
    bytes_total: int
    description: str
    latencies: list[int]  # For each value of the first byte.
    mask: int = 0xFF
    problem: str | None = None

    @property
    def bearing(self) -> Verdict:
        """An expected leak that does not show means that the test is blind, not that it passed."""
        if self.leaks and not self.expected:
            return "violation"
        works = self.leaks and self.bytes_recovered >= _RELIABLE * self.bytes_total
        return "inconclusive" if self.problem or works != self.expected else "pass"

    @property
    def as_expected(self) -> bool:
        return self.bearing == "pass"

    def __str__(self) -> str:
        expected = "a leak" if self.expected else "no leak"
        seen = self.problem or f"recovered {self.bytes_recovered} of {self.bytes_total} bytes"
        return f"attack {self.suite}/{self.name} on {self.design}: expected {expected}, {seen}"


@dataclass(frozen=True)
class AttacksResult:
    verdict: Verdict
    reasons: list[str]
    backend: str
    results: list[AttackResult]

    def lines(self) -> list[str]:
        body = by_design(
            "attack",
            self.results,
            lambda each: f"{each.bytes_recovered}/{each.bytes_total}" if each.leaks else "-",
        )
        legend = f"Bytes recovered on the {self.backend} backend; - is no better than chance."
        return [*body, "", legend, *conclusion(self.verdict, self.reasons)]


def judge(
    attack: Attack, options: Options, secret: bytes, trials: Sequence[Trial], fresh: int
) -> AttackResult:
    """The trials' secrets, joined, start with `secret`. The last `fresh` of them are random."""
    recoveries = [recovery for _, recovery in trials]
    problem = next((each.problem for each in recoveries if each.problem), None)
    recovered = b"" if problem else b"".join(each.recovered for each in recoveries)[: len(secret)]
    leaks = _beats_chance(attack, trials[-fresh:]) or any(
        recovery.observed.intersection(_matches(attack, real, recovery.recovered))
        for real, recovery in trials
    )
    if not leaks and not problem and any(each.observed for each in recoveries):
        problem = "the channel carried a signal that the attack could not decode"
    designs = {each["name"]: each for each in engine.catalogue()["designs"]}
    return AttackResult(
        attack.name,
        attack.suite,
        options.design,
        options.backend,
        leaks=leaks,
        expected=attack.expected(designs.get(options.design, _CUSTOM_DESIGN)),
        recovered_hex=recovered.hex(),
        secret_hex=secret.hex(),
        bytes_recovered=len(_matches(attack, secret, recovered)),
        bytes_total=len(secret),
        description=attack.description,
        latencies=recoveries[0].latencies,
        mask=attack.mask,
        problem=problem,
    )


def _matches(attack: Attack, secret: bytes, recovered: bytes) -> list[int]:
    """The positions that are right in every bit that the attack is after."""
    pairs = enumerate(zip(secret, recovered, strict=False))
    return [position for position, (real, guess) in pairs if not (real ^ guess) & attack.mask]


def _beats_chance(attack: Attack, trials: Sequence[Trial]) -> bool:
    right = sum(len(_matches(attack, real, recovery.recovered)) for real, recovery in trials)
    total = sum(len(real) for real, _ in trials)
    values = 1 << attack.mask.bit_count()
    as_lucky = sum(
        math.comb(total, k) * (values - 1) ** (total - k) for k in range(right, total + 1)
    )
    return bool(as_lucky / values**total < _SIGNIFICANCE)
