"""Maps a table to a circuit of single-output LUTs, by way of Verilog (HyCaMi §4)."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.support.errors import UsageError

# A number, or the constant "0" or "1".
Wire = int | str

_SCRIPT = (
    "read_verilog lookup.v; techmap; opt_expr -mux_bool -fine; opt_merge; opt_clean; "
    "abc -lut {inputs}; opt_merge; opt_clean -purge; write_json lookup.json"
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


def is_installed() -> bool:
    return shutil.which("yosys") is not None


def verilog(values: Sequence[int]) -> str:
    """A tree of multiplexers for each output bit, with the low index bits at its leaves."""
    index_bits = max((len(values) - 1).bit_length(), 1)
    value_bits = max(max(values).bit_length(), 1)
    names: dict[tuple[int, str, str], str] = {}
    outputs = []
    for bit in range(value_bits):
        level = [f"1'b{value >> bit & 1}" for value in values]
        level += ["1'b0"] * ((1 << index_bits) - len(values))
        for select in range(index_bits):
            level = [
                low if low == high else names.setdefault((select, low, high), f"n{len(names)}")
                for low, high in zip(level[::2], level[1::2], strict=True)
            ]
        outputs.append(f"  assign y[{bit}] = {level[0]};")
    wires = [
        f"  wire {name} = x[{at}] ? {high} : {low};" for (at, low, high), name in names.items()
    ]
    head = f"module lookup(input [{index_bits - 1}:0] x, output [{value_bits - 1}:0] y);"
    return "\n".join([head, *wires, *outputs, "endmodule\n"])


def synthesise(values: Sequence[int], inputs: int) -> Circuit:
    """No LUT has more than `inputs` inputs."""
    if not is_installed():
        raise UsageError(
            "SecLUT needs Yosys on PATH: install the yosys package, or use the form 'lines'"
        )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lookup.v").write_text(verilog(values))
        command = ["yosys", "-q", "-p", _SCRIPT.format(inputs=inputs)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise UsageError(f"Yosys failed: {(done.stderr + done.stdout).strip()[-300:]}")
        module = json.loads(Path(folder, "lookup.json").read_text())["modules"]["lookup"]
    luts = (
        Lut(tuple(each["connections"]["A"]), each["connections"]["Y"][0], int(truth, 2))
        for each in module["cells"].values()
        for truth in [each["parameters"]["LUT"]]
    )
    ports = module["ports"]
    return Circuit(tuple(ports["x"]["bits"]), tuple(ports["y"]["bits"]), tuple(luts))
