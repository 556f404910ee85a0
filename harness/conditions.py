"""The options that can change a result. Every result records them."""

from dataclasses import dataclass, field

from seqct.harness.backends import registry
from seqct.harness.core import Given


@dataclass(frozen=True, kw_only=True)
class Conditions:
    # An empty name, or 0, takes the default, which a planted fault changes to whatever exposes it.
    design: str = ""
    backend: str = registry.DEFAULT.name
    contract: str = ""
    observer: str = ""
    trace_procedure: str = ""
    fault: str = ""
    lvi: bool = False
    btu_entries: int = 0
    btu_associativity: int = 0  # 0: as many ways as entries.
    core: Given = field(default_factory=dict)  # Options turns it into a table by dotted name.
    contract_window: int = 256
    contract_nesting: int = 2
    seed: int = 1
