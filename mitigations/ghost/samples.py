"""The normalised-samples model of Ghost Thread's §5.1 and §6.2.2."""

import math

from seqct.harness.support.errors import UsageError


def normalised_samples(lines: int, accesses: float, overlap: float = 1.0) -> float:
    """How many times more samples an attack needs once there is noise.

    The noise makes `accesses` per attack window, spread over `lines`, and runs for the share
    `overlap` of the victim's time. A result too large for a float is infinite.
    """
    if lines < 1:
        raise UsageError(f"a region has at least one line, not {lines}")
    if not accesses >= 0:
        raise UsageError(f"the accesses per window must be 0 or more, not {accesses}")
    if not 0 <= overlap <= 1:
        raise UsageError(f"the overlap must be between 0 and 1, not {overlap}")
    untouched = (1 - overlap) + overlap * math.pow(1 - 1 / lines, accesses)
    return 1 / untouched / untouched if untouched else math.inf
