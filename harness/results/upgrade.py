"""Reads what an earlier seqct stored as if this one had."""

from typing import Any

# In format 1, this name meant the design in which a load waits for every older store.
_RENAMED = {"cassandra+stl": "cassandra+ssbd"}


def from_format_1(stored: Any) -> Any:
    if isinstance(stored, list):
        return [from_format_1(each) for each in stored]
    if not isinstance(stored, dict):
        return _RENAMED.get(stored, stored) if isinstance(stored, str) else stored
    upgraded = {from_format_1(key): from_format_1(value) for key, value in stored.items()}
    # A table of options, from before users could set the core.
    return {"core": {}} | upgraded if "btu_entries" in stored else upgraded
