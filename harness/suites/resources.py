"""What a wrong path shares with the right path, and a core on which it does not matter."""

from seqct.harness.core import Value

# Those that change the least come first.
NEUTRAL: dict[str, dict[str, Value]] = {
    "undo": {"instant_undo": True},
    "store-sets": {"wrong_paths_train": False},
    "l1i": {"l1i.perfect": True},
    "tlb": {"page_walk_latency": 0},
    "mshr": {"mshrs": 256},
    "port": {
        "load_ports": 16,
        "store_ports": 16,
        "integer.count": 16,
        "multiplier.count": 16,
        "multiplier.pipelined": True,
        "vector.count": 16,
        "floating.count": 16,
    },
    "ways": {"l1d.associativity": 32, "l1d.bytes": 128 << 10},
    "rob": {
        "rob_entries": 1024,
        "issue_queue_entries": 1024,
        "load_queue_entries": 1024,
        "store_queue_entries": 1024,
        "integer_registers": 2048,
        "vector_registers": 4096,
    },
}
ALL_NEUTRAL = {key: value for core in NEUTRAL.values() for key, value in core.items()}
