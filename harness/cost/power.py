"""Power and area (the paper's §7.4), from the activity that the embedded core counts."""

import shutil
import statistics
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.cost import mcpat
from seqct.harness.options import Options
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import write_atomically
from seqct.harness.support.summary import table

# The other designs add hardware, such as taint tracking, that McPAT is not told of.
_MODELLED = ("baseline", "cassandra", "cassandra+stl")
_BTU = "Branch Trace Unit"

Counts = Mapping[str, int]


@dataclass(frozen=True)
class Power:
    design: str
    unit: str  # "Core" is the whole, with the BTU.
    watts: float  # The mean over the workloads.
    square_millimetres: float


def estimate(
    options: Options, runs: Mapping[str, Sequence[Counts]], folder: Path
) -> tuple[list[Power], str]:
    """`runs` has each design's counts on each workload. Also returns a line for the user."""
    core, files = options.settings()["core"], {}
    for design in (each for each in _MODELLED if each in runs):
        rates = _mean_rates(runs[design])
        if not rates["pipeline_fetched"]:
            return [], ""
        files[design] = mcpat.core_input(core, rates)
        if design != "baseline":
            files[f"{design}-btu"] = mcpat.btu_input(core, rates)
    for name, text in files.items():
        write_atomically(folder / f"{name}.xml", text)
    note = f"McPAT's input: {folder}" if files else ""
    if not files or not (program := shutil.which("mcpat")):
        return [], note and f"{note}. With `mcpat` on PATH, power and area are given too"
    absolute = str(Path(program).absolute())
    try:
        with ThreadPoolExecutor(options.jobs) as pool:
            reports = pool.map(lambda name: mcpat.run(absolute, folder / f"{name}.xml"), files)
            costs = dict(zip(files, reports, strict=True))
    except UsageError as error:
        return [], f"{note}. There is no power or area, because {error}"
    return [each for design in _MODELLED if design in costs for each in _units(design, costs)], note


def _mean_rates(runs: Sequence[Counts]) -> mcpat.Rates:
    """Power is linear in each rate, so the mean rates give the mean power."""
    return {key: statistics.mean(each[key] / each["cycles"] for each in runs) for key in runs[0]}


def _units(design: str, costs: Mapping[str, Mapping[str, mcpat.Cost]]) -> list[Power]:
    units = dict(costs[design])
    del units[mcpat.TARGET_BUFFER]
    whole = units.pop(mcpat.CORE)
    btu = costs.get(f"{design}-btu", {}).get(mcpat.TARGET_BUFFER, mcpat.Cost(0, 0))
    total = mcpat.Cost(whole.square_millimetres + btu.square_millimetres, whole.watts + btu.watts)
    units |= {_BTU: btu, mcpat.CORE: total}
    return [Power(design, name, n.watts, n.square_millimetres) for name, n in units.items()]


def power_lines(power: Sequence[Power]) -> list[str]:
    if not power:
        return []
    cells: dict[str, list[str]] = {}
    for each in power:
        cells.setdefault(each.unit, []).append(
            f"{each.watts:.3f} W, {each.square_millimetres:.3f} mm²"
        )
    cores = [each for each in power if each.unit == mcpat.CORE]
    cells[f"to {cores[0].design}"] = [
        f"{each.watts / cores[0].watts - 1:+.2%}, "
        f"{each.square_millimetres / cores[0].square_millimetres - 1:+.2%}"
        for each in cores
    ]
    rows = ([unit, *each] for unit, each in cells.items())
    return ["Power and area, from McPAT", *table(["unit", *(n.design for n in cores)], rows), ""]
