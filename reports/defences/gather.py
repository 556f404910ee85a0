"""Measures every software defence, for a sign-off."""

import functools
from collections.abc import Callable

from seqct.harness.options import Options
from seqct.harness.support.errors import UsageError
from seqct.harness.support.workers import run_in_order
from seqct.reports.defences import fence, ghost, lut, pages
from seqct.reports.defences.evidence import Evidence

_DEFENCES: dict[str, Callable[[Options], list[Evidence]]] = {
    "lut": lut.evidence,
    "ghost": ghost.evidence,
    "pages": pages.evidence,
    "fence": fence.evidence,
}


def gather(seed: int, jobs: int) -> list[Evidence]:
    work = functools.partial(_evidence, Options(seed=seed, jobs=1))
    return [row for _, rows in run_in_order(work, _DEFENCES, jobs) for row in rows or ()]


def _evidence(options: Options, defence: str) -> list[Evidence]:
    try:
        return _DEFENCES[defence](options)
    except (UsageError, OSError) as error:
        return [Evidence(defence, "", "did not run", "", "", False, "", str(error))]
