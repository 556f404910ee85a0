"""Ghost Thread from end to end: find what leaks, attack it, add the noise, and attack it again."""

import random
from dataclasses import replace

from seqct.attacks.cache import first_round
from seqct.attacks.model import SECRET_BYTES
from seqct.harness.binary.victim import Victim
from seqct.harness.checking.pairs import report_check, run_check
from seqct.harness.options import Options
from seqct.harness.protect import Region, regions_to_protect
from seqct.harness.support.errors import UsageError
from seqct.mitigations.ghost import native
from seqct.mitigations.ghost.samples import normalised_samples
from seqct.reports.defences.evidence import Evidence

_CASES = 16
# Guessing gets one nibble right on average, and more than this once in 500,000 times.
_MOST_BY_CHANCE = 7


def evidence(options: Options) -> list[Evidence]:
    seed = options.seed
    victim = first_round.start_victim(seed)
    regions = _regions(victim, options)
    protected = [victim.buffer(each.symbol) for each in regions if each.symbol]
    key = random.Random(seed).randbytes(SECRET_BYTES)
    encryptions = first_round.encrypt(victim, key, seed)

    def nibbles(hierarchy: str, protected: list[range]) -> int:
        found = first_round.recover(encryptions, seed, hierarchy=hierarchy, protected=protected)
        return first_round.nibbles_recovered(key, found)

    before = nibbles("inclusive", [])
    after = {name: nibbles(name, protected) for name in first_round.HIERARCHIES}
    unhelped = [
        f"{first_round.HIERARCHIES[name].description} ({count} of {SECRET_BYTES})"
        for name, count in after.items()
        if count > _MOST_BY_CHANCE
    ]
    noise = first_round.PAPERS_NOISE
    samples = normalised_samples(max((each.lines for each in regions), default=1), noise)
    names = ", ".join(each.symbol or each.address for each in regions)
    return [
        Evidence(
            defence="Ghost Thread",
            subject=f"BearSSL aes_big ({names})",
            measure=f"key nibbles recovered from {first_round.SAMPLES:,} encryptions on a "
            f"simulated inclusive LLC, at {noise} accesses per window (guessing gets 1)",
            before=f"{before} of {SECRET_BYTES}",
            after=f"{after['inclusive']} of {SECRET_BYTES} ({samples:.1e} normalised samples)",
            holds=before == SECRET_BYTES and after["inclusive"] <= _MOST_BY_CHANCE,
            cost=_cost(),
            limit="The code is still not constant time, and the noise helps only while its thread "
            f"is running. The attack still works with {'; '.join(unhelped)}.",
        )
    ]


def _regions(victim: Victim, options: Options) -> list[Region]:
    # The attack needs no speculation, so the contract under test has no bearing on it.
    options = replace(options, backend="embedded", contract="ct-seq", observer="")
    result = report_check(victim, options, run_check(victim.program, options, _CASES), None)
    return regions_to_protect(victim, result.findings, options.seed).regions


def _cost() -> str:
    try:
        here = native.measure()
    except UsageError as error:
        return f"not measured: {error}"
    return (
        f"one core for each region, and {native.percent(here.aes_overhead)} CPU time for AES, at "
        f"{here.accesses_per_window['precomputed']:,.0f} accesses per 2,000 cycles "
        "(native, normal priority)"
    )
