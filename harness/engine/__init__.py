"""The C++ engine. Each message is a TypedDict named after its struct, and each call a function.

The build generates both from the lists in the *_calls.cc files.
"""

import functools

from seqct.harness.engine import calls
from seqct.harness.engine.calls import *  # noqa: F403


@functools.cache
def catalogue() -> calls.Catalogue:
    """The designs, faults and observers that exist, and the default core."""
    return calls.list_catalogue()
