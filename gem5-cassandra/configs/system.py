"""Builds a gem5 system from seqct's description of the core (backend/core_config.h)."""

from collections.abc import Callable
from typing import Any

from m5 import objects as gem5
from m5.params import NULL
from objects import CassandraPredictor

Core = dict[str, Any]

_STAGES = ("fetch", "decode", "rename", "dispatch", "issue", "wb", "commit")
# Only the L1 data cache can be made short of MSHRs.
_OUTER_MSHRS = 16
# The other stages before dispatch take this many cycles.
_FIXED_FRONT_END = 4
# As on the embedded core, floating-point division takes this many rounds of its unit.
_DIVISION_ROUNDS = 4


def build_cpu(core: Core) -> Any:
    """The core with gem5's own LTAGE: the starting point for a design of your own."""
    cpu = gem5.X86O3CPU(
        numROBEntries=core["rob_entries"],
        squashWidth=core["rob_entries"],
        numIQEntries=core["issue_queue_entries"],
        LQEntries=core["load_queue_entries"],
        SQEntries=core["store_queue_entries"],
        numPhysIntRegs=core["integer_registers"],
        numPhysFloatRegs=core["vector_registers"],
        cacheLoadPorts=core["load_ports"],
        cacheStorePorts=core["store_ports"],
        # By default gem5 takes any two accesses to the same 16 bytes for a conflict.
        LSQDepCheckShift=0,
        decodeToRenameDelay=core["fetch_to_dispatch"] - _FIXED_FRONT_END,
        forwardComSize=core["fetch_to_dispatch"],
        fuPool=_units(core),
        branchPred=gem5.LTAGE(instShiftAmt=0, btb=gem5.SimpleBTB(), indirectBranchPred=NULL),
        **{f"{stage}Width": core["width"] for stage in _STAGES},
    )
    _shape_btb(cpu.branchPred.btb, core)
    cpu.mmu.itb.size = cpu.mmu.dtb.size = core["tlb_entries"]
    return cpu


def build_our_cpu(core: Core, **predictor: object) -> Any:
    cpu = build_cpu(core)
    dram = core["dram_nanoseconds"] * core["gigahertz"]
    cpu.branchPred = CassandraPredictor(
        btu_entries=core["btu"]["entries"],
        btu_associativity=core["btu"]["associativity"],
        btu_latency=core["l2"]["latency"],
        btu_cold_latency=core["l2"]["latency"] + core["l3"]["latency"] + dram,
        decode_latency=core["fetch_to_decode"],
        ssbd=core["ssbd"],
        straight_line=core["straight_line"],
        **predictor,
    )
    _shape_btb(cpu.branchPred.btb, core)
    return cpu


def _shape_btb(btb: Any, core: Core) -> None:
    btb.numEntries, btb.tagBits = core["btb_entries"], core["btb_tag_bits"]
    # gem5 24.1 accepts `tagBits` and ignores it, which would keep branches from aliasing.
    if hasattr(gem5, "BTBSetAssociative"):
        btb.btbIndexingPolicy.tag_bits = core["btb_tag_bits"]


def _units(core: Core) -> Any:
    def kinds_of(*classes: Any) -> list[str]:
        return [str(op.opClass) for each in classes for op in each.opList]

    simd = kinds_of(gem5.SIMD_Unit)
    slow = [kind for kind in simd if kind.startswith(("SimdFloat", "SimdMult", "SimdCvt"))]
    return gem5.FUPool(
        FUList=[
            _unit(core["integer"], kinds_of(gem5.IntALU)),
            _unit(core["multiplier"], ["IntMult"]),
            # Division is microcoded, and this is one step of it.
            _unit(core["divider"] | {"latency": 1, "pipelined": True}, ["IntDiv"]),
            _unit(core["vector"], [kind for kind in simd if kind not in slow]),
            _unit(core["floating"], slow + kinds_of(gem5.FP_ALU, gem5.FP_MultDiv)),
            gem5.ReadPort(count=core["load_ports"]),
            gem5.WritePort(count=core["store_ports"]),
            gem5.IprPort(),
        ]
    )


def _unit(unit: Core, kinds: list[str]) -> Any:
    def operation(kind: str) -> Any:
        divides = kind.endswith(("FloatDiv", "FloatSqrt"))
        latency = unit["latency"] * (_DIVISION_ROUNDS if divides else 1)
        return gem5.OpDesc(opClass=kind, opLat=latency, pipelined=unit["pipelined"] and not divides)

    return gem5.FUDesc(count=unit["count"], opList=[operation(kind) for kind in kinds])


def _prefetcher(kind: str) -> Any:
    if kind == "next-line":
        return gem5.TaggedPrefetcher(degree=1, prefetch_on_pf_hit=False)
    return gem5.StridePrefetcher(degree=1, prefetch_on_access=True) if kind == "stride" else NULL


def _cache(core: Core, name: str) -> Any:
    return gem5.Cache(
        size=f"{core[name]['bytes']}B",
        assoc=core[name]["associativity"],
        tag_latency=core[name]["latency"],
        data_latency=core[name]["latency"],
        response_latency=1,
        mshrs=core["mshrs"] if name == "l1d" else max(core["mshrs"], _OUTER_MSHRS),
        prefetcher=_prefetcher(core["prefetcher"] if name == "l1d" else "none"),
        # Otherwise a prefetch could never have one of two MSHRs.
        demand_mshr_reserve=0,
        tgts_per_mshr=32,
        is_read_only=name == "l1i",
        writeback_clean=False,
    )


def _bus(**options: object) -> Any:
    """Adds as little as it can to the latencies of the caches."""
    delays = {"frontend_latency": 0, "forward_latency": 0, "response_latency": 0}
    return gem5.CoherentXBar(width=64, snoop_response_latency=1, **delays, **options)


def build_system(
    core: Core, cpu: Any, command: list[str], build_cache: Callable[[str, Any], Any] | None = None
) -> Any:
    """`build_cache` gets the name of each cache and ours, and returns the one to use."""
    clock = gem5.SrcClockDomain(
        clock=f"{core['gigahertz']}GHz", voltage_domain=gem5.VoltageDomain()
    )
    system = gem5.System(clk_domain=clock, mem_mode="timing", mmap_using_noreserve=True)
    system.mem_ranges = [gem5.AddrRange("3GiB")]
    system.cpu = cpu
    for name in ("l1d", "l1i", "l2", "l3"):
        ours = _cache(core, name)
        setattr(system, name, build_cache(name, ours) if build_cache else ours)
    system.l2_bus = _bus(point_of_unification=True)
    system.membus = _bus(point_of_coherency=True)
    system.memory = gem5.SimpleMemory(
        range=system.mem_ranges[0], latency=f"{core['dram_nanoseconds']}ns", bandwidth="128GiB/s"
    )

    cpu.dcache_port, cpu.icache_port = system.l1d.cpu_side, system.l1i.cpu_side
    system.l1d.mem_side = system.l2_bus.cpu_side_ports
    system.l1i.mem_side = system.l2_bus.cpu_side_ports
    system.l2.cpu_side = system.l2_bus.mem_side_ports
    system.l3.cpu_side = system.l2.mem_side
    system.l3.mem_side = system.membus.cpu_side_ports
    system.memory.port = system.membus.mem_side_ports
    system.system_port = system.membus.cpu_side_ports
    cpu.createInterruptController()
    cpu.interrupts[0].pio = system.membus.mem_side_ports
    cpu.interrupts[0].int_requestor = system.membus.cpu_side_ports
    cpu.interrupts[0].int_responder = system.membus.mem_side_ports

    system.workload = gem5.SEWorkload.init_compatible(command[0])
    cpu.workload = gem5.Process(cmd=command)
    cpu.createThreads()
    return gem5.Root(full_system=False, system=system)
