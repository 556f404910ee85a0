"""Maps gates to a circuit of single-output LUTs, by way of Verilog (HyCaMi §4)."""

import graphlib
import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.host.environments import YOSYS
from seqct.harness.support.errors import UsageError
from seqct.mitigations.lut.circuit.gates import Bit, Gates

# A number, or the constant "0" or "1".
Wire = int | str

_SCRIPT = (
    "read_verilog circuit.v; techmap; opt_expr -mux_bool -fine; opt_merge; opt_clean; "
    "abc -lut {width} {options}; opt_merge; opt_clean -purge; write_json circuit.json"
)


@dataclass(frozen=True)
class Lut:
    inputs: tuple[Wire, ...]
    output: Wire
    truth: int  # Bit i is the output when the inputs, least significant first, spell i.


@dataclass(frozen=True)
class Circuit:
    inputs: tuple[Wire, ...]
    outputs: tuple[Wire, ...]
    luts: tuple[Lut, ...]


def _lut(inputs: list[Wire], output: Wire, truth: int) -> Lut:
    """Without any constant input."""
    rows: Sequence[int] = range(1 << len(inputs))
    for n, wire in enumerate(inputs):
        rows = [row for row in rows if isinstance(wire, int) or row >> n & 1 == (wire == "1")]
    wires = tuple(each for each in inputs if isinstance(each, int))
    return Lut(wires, output, sum((truth >> row & 1) << n for n, row in enumerate(rows)))


def synthesise(
    gates: Gates, inputs: Sequence[Bit], outputs: Sequence[Bit], width: int, *, restructure: bool
) -> Circuit:
    """No LUT has more than `width` inputs, and each comes after those that it reads.

    Without `restructure`, an output is wired to no input that its gates are not wired to.
    """
    script = _SCRIPT.format(width=width, options="" if restructure else "-script +strash;if,-a")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "circuit.v").write_text(gates.verilog(inputs, outputs))
        command = [str(YOSYS.program("yosys")), "-q", "-p", script]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise UsageError(f"Yosys failed: {(done.stderr + done.stdout).strip()[-300:]}")
        module = json.loads(Path(folder, "circuit.json").read_text())["modules"]["circuit"]
    luts = (
        _lut(each["connections"]["A"], each["connections"]["Y"][0], int(truth, 2))
        for each in module["cells"].values()
        for truth in [each["parameters"]["LUT"]]
    )
    drivers, ports = {each.output: each for each in luts}, module["ports"]
    order = graphlib.TopologicalSorter({wire: each.inputs for wire, each in drivers.items()})
    ordered = tuple(drivers[wire] for wire in order.static_order() if wire in drivers)
    return Circuit(tuple(ports["x"]["bits"]), tuple(ports["y"]["bits"]), ordered)
