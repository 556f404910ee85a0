"""A design of your own: seqct fuzz --backend gem5 --design gem5-cassandra/examples/short_window.py

gem5 runs this file, so it can use any SimObject of your tree. This "defence" hopes that a small
reorder buffer leaves a wrong path no room to leak. The fuzzer shows that it does not.
"""

from typing import Any


def build_cpu(cpu: Any) -> Any:
    """Takes the unprotected X86O3CPU of Table 3, and returns the O3 CPU to test."""
    cpu.numROBEntries = 24
    return cpu
