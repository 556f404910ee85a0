"""`leakage`: how many bits of its secrets a function shows to each cache and page attacker."""

import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import Unpack

from seqct.harness import engine
from seqct.harness.binary.target import Target, TargetOptions
from seqct.harness.binary.victim import Victim
from seqct.harness.checking.secret_use import SecretUse
from seqct.harness.options import StrPath, require_positive
from seqct.harness.results.result import Finding, Verdict
from seqct.harness.results.store import Store
from seqct.harness.support.errors import UsageError
from seqct.harness.support.summary import conclusion, count, table
from seqct.harness.support.workers import run_alone

# In the order of `Attacker` in attackers.h.
ATTACKERS = {
    "acc": "which lines are cached at the end",
    "accd": "how many lines each set holds at the end",
    "trace": "the sequence of hits and misses",
    "time": "the total time of hits, misses and instructions",
    "pages": "the sequence of code and data pages",
}
_MOST_LINES = 1 << 22
_PAGE_BYTES = 4096
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Cache:
    """An LRU data cache. The defaults are those of HyCaMi's evaluation."""

    bytes: int = 32768
    ways: int = 8
    line_bytes: int = 64
    hit_cycles: int = 4
    miss_cycles: int = 200

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < 2**32:
                raise UsageError(f"the cache's {name} must be between 1 and 2**32 - 1, not {value}")
        if self.line_bytes.bit_count() != 1 or self.line_bytes > _PAGE_BYTES:
            raise UsageError(f"a line must be a power of two up to 4096, not {self.line_bytes}")
        if self.sets.bit_count() != 1 or self.bytes % (self.ways * self.line_bytes):
            raise UsageError(f"a cache of {self} does not have a power of two of sets")
        if self.sets * self.ways > _MOST_LINES:
            raise UsageError(f"a cache of {self} has more than {_MOST_LINES:,} lines")

    @property
    def sets(self) -> int:
        return self.bytes // (self.ways * self.line_bytes)

    def __str__(self) -> str:
        return f"{self.bytes:,} bytes, {count(self.ways, 'way')} and {self.line_bytes}-byte lines"


@dataclass(frozen=True)
class Bound:
    attacker: str
    observations: int  # Distinct ones that were seen.
    lower_bits: float
    upper_bits: float | None  # None where no sound bound is known.

    def cells(self) -> tuple[str, str]:
        """Rounded outwards, so that what is printed is still a bound."""
        lower = f"{math.floor(self.lower_bits * 10 + _ROUNDING) / 10:.1f}"
        if self.upper_bits is None:
            return lower, "no sound upper bound"
        return lower, f"{math.ceil(self.upper_bits * 10 - _ROUNDING) / 10:.1f}"


@dataclass(frozen=True, kw_only=True)
class LeakageResult:
    verdict: Verdict  # `pass` only if every upper bound is zero.
    reasons: list[str]
    elf: str
    entry: str
    cache: Cache
    seed: int
    secret_bits: int
    cases: int
    public_inputs: int
    exhaustive: bool
    instructions: int
    bounds: list[Bound]
    out: str | None = None

    def bound(self, attacker: str) -> Bound:
        return self.bounds[list(ATTACKERS).index(attacker)]

    def lines(self) -> list[str]:
        rows = [(each.attacker, *each.cells(), ATTACKERS[each.attacker]) for each in self.bounds]
        most = math.log2(max(self.cases // max(self.public_inputs, 1), 1))
        methods = [
            f"Lower bounds count distinct observations; these cases can show {most:.1f} bits.",
            "Upper bounds count what the range of each secret-dependent address allows.",
        ]
        return [
            f"{self.entry}: {self.secret_bits:,} secret bits, {self.instructions:,} instructions, "
            f"{count(self.cases, 'case')}; LRU cache of {self.cache}",
            "",
            *table(("attacker", "lower bound (bits)", "upper bound (bits)", "sees"), rows),
            "",
            *(
                ["Every secret was tried, so the figures are exact."]
                if self.exhaustive
                else methods
            ),
            *([f"They cover {self.public_inputs} public inputs."] * (self.public_inputs > 1)),
            *conclusion(self.verdict, self.reasons),
        ]


def leakage(
    elf: StrPath,
    *,
    cases: int | None = None,
    cache_bytes: int = Cache.bytes,
    ways: int = Cache.ways,
    line_bytes: int = Cache.line_bytes,
    hit_cycles: int = Cache.hit_cycles,
    miss_cycles: int = Cache.miss_cycles,
    **given: Unpack[TargetOptions],
) -> LeakageResult:
    """The target is as for `check`. `cases` is the number of secrets for each public input."""
    target, options = Target.with_options(elf, given)
    require_positive(cases, "cases")
    cache = Cache(cache_bytes, ways, line_bytes, hit_cycles, miss_cycles)
    request = {"cases": cases, "cache": cache, "seed": options.seed}
    with Store.opened(options.out, "leakage", target.model_dump(mode="json") | request) as store:
        result = measure(Victim(target, options.seed), cache, options.seed, cases)
    result = dataclasses.replace(result, out=str(store.folder))
    store.save(result)
    return result


def measure(victim: Victim, cache: Cache, seed: int, cases: int | None = None) -> LeakageResult:
    """`leakage` of a victim that has been started. Stores nothing."""
    geometry: engine.Geometry = {
        "sets": cache.sets,
        "ways": cache.ways,
        "line_bytes": cache.line_bytes,
        "hit_cycles": cache.hit_cycles,
        "miss_cycles": cache.miss_cycles,
    }
    request: engine.Request = {"cache": geometry, "seed": seed, "cases": cases or 0}
    work = functools.partial(engine.leakage, victim.program, request)
    estimate: engine.Estimate = (None if victim.problem else run_alone(work)) or {}
    secret_bits = estimate.get("secret_bits", 0)
    observations = estimate.get("observations", [0] * len(ATTACKERS))
    lower = [math.log2(max(seen, 1)) for seen in observations]

    failure = _failure(victim, estimate)
    exhaustive = not failure and estimate["exhaustive"]
    doubt = None if exhaustive else failure or _obstacle(victim, estimate, lower)
    upper = lower if exhaustive or doubt else estimate["upper_bits"]
    bounds = [
        Bound(name, seen, low, None if doubt else float(max(low, min(high, secret_bits))))
        for name, seen, low, high in zip(ATTACKERS, observations, lower, upper, strict=True)
    ]
    verdict, reasons = _judge(bounds)
    if verdict == "pass" and not estimate["reads_secret"]:
        verdict, reasons = "inconclusive", ["no secret is read: is it overwritten, or unused?"]
    elif verdict == "pass" and (doubts := SecretUse.of(victim, seed).doubts):
        verdict, reasons = "inconclusive", doubts
    return LeakageResult(
        verdict=verdict,
        reasons=reasons + ([f"no sound upper bound: {doubt}"] if doubt else []),
        elf=str(victim.target.elf),
        entry=victim.target.entry,
        cache=cache,
        seed=seed,
        secret_bits=secret_bits,
        exhaustive=exhaustive,
        bounds=bounds,
        cases=estimate.get("cases", 0),
        public_inputs=estimate.get("public_inputs", 0),
        instructions=estimate.get("instructions", 0),
    )


def _failure(victim: Victim, estimate: engine.Estimate) -> str | None:
    if not estimate:
        return str(victim.problem or "the simulator died")
    if estimate["ending"]["kind"] != "finished":
        return str(Finding.of_ending(estimate["ending"], victim.locate))
    return None


def _obstacle(victim: Victim, estimate: engine.Estimate, lower: list[float]) -> str | None:
    if obstacle := estimate["obstacle"]:
        return f"{obstacle['reason']}, in {victim.locate(obstacle['pc'], obstacle['instruction'])}"
    if any(low > high + _ROUNDING for low, high in zip(lower, estimate["upper_bits"], strict=True)):
        return "the runs differ in more ways than taint explains"
    return None


def _judge(bounds: list[Bound]) -> tuple[Verdict, list[str]]:
    if leaking := [each.attacker for each in bounds if each.lower_bits]:
        return "not-constant-time", [f"secrets change what is seen by {', '.join(leaking)}"]
    if open_ := [each.attacker for each in bounds if each.upper_bits != 0]:
        return "inconclusive", [f"no leak was seen, and none is ruled out for {', '.join(open_)}"]
    return "pass", []
