"""McPAT's input format, and its report. Users bring the program itself."""

import math
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from seqct.harness import engine
from seqct.harness.support.errors import UsageError

# Events in each cycle, by their names in `Timing.counts`.
Rates = Mapping[str, float]
_Values = Mapping[str, object]

_CYCLES = 10**9  # McPAT reads counts, so rates are given as those of a run this long.
_NANOMETRES, _KELVIN = 22, 360  # The smallest process that McPAT models, and its default heat.
_LINE_BYTES, _PAGE_BYTES, _ADDRESS_BITS = 64, 4096, 48
_STAGES_AFTER_DISPATCH = 4
# McPAT has only a tournament predictor, so two tables of that have the size of our five.
_PREDICTOR_ENTRIES, _PREDICTOR_BITS, _RETURN_STACK = 8192, 8, 16
_TARGET_BYTES = 8
# One look-up reads an element of the pattern table, one of the trace cache, and the checkpoint.
_BTU_READ_BYTES = 32
_ELEMENTS_PER_ENTRY = 16
_ABSENT = ("L1Directories", "L2Directories", "L2s", "L3s", "NoCs")
_UNITS = (
    "Instruction Fetch Unit",
    "Renaming Unit",
    "Load Store Unit",
    "Memory Management Unit",
    "Execution Unit",
)
CORE, TARGET_BUFFER = "Core", "Branch Target Buffer"


@dataclass(frozen=True)
class Cost:
    square_millimetres: float
    watts: float  # Dynamic power and leakage.


def core_input(core: engine.CoreConfig, rates: Rates) -> bytes:
    """One core with its L1 caches."""
    lookups = rates["predictor_lookups"]
    size = core["btb_entries"] * _TARGET_BYTES
    return _input(core, rates, (size, _TARGET_BYTES), lookups, rates["mispredictions"])


def btu_input(core: engine.CoreConfig, rates: Rates) -> bytes:
    """McPAT knows no BTU, so here one takes the place of the BTB, which is also a tagged array."""
    bits = core["btu"]["entries"] * engine.catalogue()["btu_bits_per_entry"]
    size = max(math.ceil(bits / 8 / _BTU_READ_BYTES), _ELEMENTS_PER_ENTRY) * _BTU_READ_BYTES
    lookups = rates["btu_hits"] + rates["btu_misses"]
    # Each commit updates the checkpoint, and a miss fills a whole entry.
    writes = lookups + rates["btu_refills"] + _ELEMENTS_PER_ENTRY * rates["btu_misses"]
    return _input(core, rates, (size, _BTU_READ_BYTES), lookups, writes)


def _component(
    parent: ElementTree.Element, name: str, parameters: _Values, rates: Rates | None = None
) -> ElementTree.Element:
    identifier = name if name == "system" else f"{parent.get('id')}.{name}"
    element = ElementTree.SubElement(parent, "component", id=identifier, name=name)
    for key, value in parameters.items():
        text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        ElementTree.SubElement(element, "param", name=key, value=text)
    for key, rate in (rates or {}).items():
        count = rate if key.endswith("duty_cycle") else round(rate * _CYCLES)
        ElementTree.SubElement(element, "stat", name=key, value=str(count))
    return element


def _input(
    core: engine.CoreConfig, rates: Rates, array: tuple[int, int], reads: float, writes: float
) -> bytes:
    """`array` is the size and the line of what stands in the BTB's place."""
    root = ElementTree.Element("component", id="root", name="root")
    busy = {"total_cycles": 1, "busy_cycles": 1, "idle_cycles": 0}
    system = _component(root, "system", _system(core), busy)
    unit = _component(system, "core0", _pipeline(core), busy | _activity(core, rates))
    tables = {
        f"{table}_predictor_{key}": value
        for table in ("global", "chooser")
        for key, value in (("entries", _PREDICTOR_ENTRIES), ("bits", _PREDICTOR_BITS))
    }
    local = {
        "local_predictor_size": (_PREDICTOR_BITS, 2),
        "local_predictor_entries": _PREDICTOR_ENTRIES // 4,
    }
    _component(unit, "PBT", tables | local)
    # One access to the cache gives a whole fetch group, which a branch may end early.
    fetches = rates["pipeline_fetched"] / core["width"] + rates["crypto_branches"]
    loads, stores = rates["pipeline_loads"], rates["pipeline_stores"]
    for side, cache, read, written in (
        ("i", core["l1i"], fetches, 0),
        ("d", core["l1d"], loads, stores),
    ):
        translations = {"total_accesses": read + written, "total_misses": 0}
        _component(unit, f"{side}tlb", {"number_entries": core["tlb_entries"]}, translations)
        # Size, line, ways, banks, cycles between accesses, latency, output width, write-back.
        shape = (
            cache["bytes"],
            _LINE_BYTES,
            cache["associativity"],
            1,
            1,
            cache["latency"],
            _LINE_BYTES,
            1,
        )
        parameters = {f"{side}cache_config": shape, "buffer_sizes": (core["mshrs"],) * 4}
        accesses = {
            "read_accesses": read,
            "write_accesses": written,
            "read_misses": 0,
            "write_misses": 0,
        }
        _component(unit, f"{side}cache", parameters, accesses)
    _component(
        unit,
        "BTB",
        {"BTB_config": (*array, 1, 1, 1, 1)},
        {"read_accesses": reads, "write_accesses": writes},
    )
    # It expects these to follow in this order, even when there are none.
    _component(system, "L1Directory0", {})
    _component(system, "mc", {"number_mcs": 0})
    _component(system, "niu", {"number_units": 0})
    _component(system, "pcie", {"number_units": 0})
    _component(system, "flashc", {"number_flashcs": 0})
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, xml_declaration=True)) + b"\n"


def _system(core: engine.CoreConfig) -> _Values:
    return {
        "number_of_cores": 1,
        "homogeneous_cores": 1,
        **{f"number_of_{each}": 0 for each in _ABSENT},
        **{f"homogeneous_{each}": int(each == "L1Directories") for each in _ABSENT},
        "core_tech_node": _NANOMETRES,
        "target_core_clockrate": 1000 * core["gigahertz"],
        "temperature": _KELVIN,
        "device_type": 0,  # High performance.
        "interconnect_projection_type": 0,  # Aggressive.
        "machine_bits": 64,
        "virtual_address_width": _ADDRESS_BITS,
        "physical_address_width": _ADDRESS_BITS,
        "virtual_memory_page_size": _PAGE_BYTES,
    }


def _pipeline(core: engine.CoreConfig) -> _Values:
    stages = ("fetch", "decode", "issue", "peak_issue", "commit")
    return {
        "clock_rate": 1000 * core["gigahertz"],
        "opt_local": 0,
        "number_hardware_threads": 1,
        "prediction_width": 1,
        "x86": 1,
        "machine_type": 0,  # Out of order.
        "instruction_window_scheme": 0,  # A physical register file.
        "rename_scheme": 0,  # A map in RAM.
        "register_windows_size": 0,
        # In bits. The core has no counterpart of these, so they are typical of x86-64.
        "instruction_length": 32,
        "opcode_width": 16,
        "micro_opcode_width": 8,
        **{f"{each}_width": core["width"] for each in stages},
        "fp_issue_width": core["floating"]["count"],
        "pipelines_per_core": (1, 1),
        "pipeline_depth": (core["fetch_to_dispatch"] + _STAGES_AFTER_DISPATCH,) * 2,
        "ALU_per_core": core["integer"]["count"],
        "MUL_per_core": core["multiplier"]["count"],
        "FPU_per_core": core["floating"]["count"],
        "instruction_buffer_size": core["width"] * core["fetch_to_dispatch"],
        "instruction_window_size": core["issue_queue_entries"],
        "fp_instruction_window_size": core["issue_queue_entries"],
        "ROB_size": core["rob_entries"],
        "archi_Regs_IRF_size": 16,
        "archi_Regs_FRF_size": 32,
        "phy_Regs_IRF_size": core["integer_registers"],
        "phy_Regs_FRF_size": core["vector_registers"],
        "load_buffer_size": core["load_queue_entries"],
        "store_buffer_size": core["store_queue_entries"],
        "memory_ports": core["store_ports"],
        "RAS_size": _RETURN_STACK,
    }


def _activity(core: engine.CoreConfig, rates: Rates) -> dict[str, float]:
    """McPAT calls the vector side `fp`, and its instructions are our micro-operations."""
    did = {key.removeprefix("pipeline_"): value for key, value in rates.items()}
    scalar = did["dispatched"] - did["vector"]
    activity = {
        "total_instructions": did["dispatched"],
        "int_instructions": scalar,
        "fp_instructions": did["vector"],
        "committed_instructions": did["committed"],
        "committed_int_instructions": did["committed"] - did["vector"],
        "committed_fp_instructions": did["vector"],
        # It charges the predictor for these, and a replayed branch does not use that.
        "branch_instructions": did["predictor_lookups"],
        "branch_mispredictions": did["mispredictions"],
        "function_calls": did["calls"] * bool(did["predictor_lookups"]),
        "load_instructions": did["loads"],
        "store_instructions": did["stores"],
        "pipeline_duty_cycle": did["dispatched"] / core["width"],
        "ROB_writes": did["dispatched"],
        "ROB_reads": did["committed"],
    }
    for prefix, file, side, operations in (
        ("", "int", "integer", scalar),
        ("fp_", "float", "vector", did["vector"]),
    ):
        for access in ("reads", "writes"):
            activity[f"{prefix}rename_{access}"] = did[f"{side}_{access}"]
            activity[f"{file}_regfile_{access}"] = did[f"{side}_{access}"]
            activity[f"{prefix}inst_window_{access}"] = operations
        activity[f"{prefix}inst_window_wakeup_accesses"] = did[f"{side}_writes"]
    for unit, bus, kind in (
        ("ialu", "alu", "integer"),
        ("mul", "mul", "multiplier"),
        ("fpu", "fpu", "vector"),
    ):
        activity[f"{unit}_accesses"] = activity[f"cdb_{bus}_accesses"] = did[kind]
    return activity


def run(program: str, file: Path) -> dict[str, Cost]:
    """The core, each of its units, and the BTB. The whole report is saved beside `file`."""
    command = [program, "-infile", file.name, "-print_level", "5", "-opt_for_clk", "0"]
    try:
        done = subprocess.run(
            command, cwd=file.parent, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise UsageError(f"cannot run {program}: {error.strerror}") from None
    (report := file.with_suffix(".txt")).write_text(done.stdout + done.stderr)
    costs = {}
    for name in (CORE, *_UNITS, TARGET_BUFFER):
        block = re.search(rf"(?ms)^ *{name}:$(.*?)Runtime Dynamic = (\d\S*)", done.stdout)
        values = dict(re.findall(r"(\w[\w ]*) = (\d\S*)", block[1] if block else ""))
        if not block or not {"Area", "Subthreshold Leakage"} <= values.keys():
            raise UsageError(f"{program} gave no figures for the {name.lower()}: see {report}")
        # It leaves the gates' leakage out for some units, though not for the core.
        leakage = float(values["Subthreshold Leakage"]) + float(values.get("Gate Leakage", 0))
        costs[name] = Cost(float(values["Area"]), float(block[2]) + leakage)
    return costs
