"""Measures every software defence, for a sign-off."""

import functools
from collections.abc import Callable

from seqct.harness.options import Options
from seqct.harness.support.errors import UsageError
from seqct.harness.support.workers import run_in_order
from seqct.mitigations.lut.ciphers import CIPHERS
from seqct.reports.defences import fence, ghost, lut, pages
from seqct.reports.defences.evidence import Evidence

_Part = tuple[str, Callable[[Options], list[Evidence]]]


def gather(seed: int, jobs: int) -> list[Evidence]:
    parts: list[_Part] = [
        *(("lut", functools.partial(lut.evidence, ciphers=[each])) for each in CIPHERS),
        ("ghost", ghost.evidence),
        ("pages", pages.evidence),
        ("fence", fence.evidence),
    ]
    work = functools.partial(_evidence, Options(seed=seed, jobs=1))
    found = (row for _, rows in run_in_order(work, parts, jobs) for row in rows or ())
    return list(dict.fromkeys(found))  # Without gcc, each cipher has the same to say.


def _evidence(options: Options, part: _Part) -> list[Evidence]:
    defence, measure = part
    try:
        return measure(options)
    except (UsageError, OSError) as error:
        return [Evidence(defence, "", "did not run", "", "", False, "", str(error))]
