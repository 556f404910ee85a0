"""A whole function as a circuit of LUTs, in C again (HyCaMi §4)."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from seqct.mitigations.lut.body import Body
from seqct.mitigations.lut.circuit.expressions import Place, Value
from seqct.mitigations.lut.circuit.gates import MOST_GATES, Bit, Gates, TooLargeError
from seqct.mitigations.lut.circuit.memory import (
    MOST_BYTES,
    Object,
    Pointer,
    Stage,
    Transfer,
    to_cells,
)
from seqct.mitigations.lut.circuit.nodes import Node, Type, UnsupportedError
from seqct.mitigations.lut.circuit.statements import Execution
from seqct.mitigations.lut.circuit.unit import Unit
from seqct.mitigations.lut.forms import Form, Held, evaluate, gather
from seqct.mitigations.lut.yosys import Lut, Wire, synthesise
from seqct.mitigations.tables.files import MAPPING_TEST
from seqct.mitigations.tables.syntax import Kind

_USABLE = Path(__file__).parents[1] / "usable.h"
_PROMISED = re.compile(rb"\[[^\]]*\bstatic\b")


@dataclass(frozen=True)
class Argument:
    """A parameter, or the result."""

    name: str
    size: int  # The bytes that the circuit uses.
    is_pointer: bool
    valid: dict[bool, int]  # Those that every path reads, or writes. The rest may not be there.


@dataclass(frozen=True)
class Logic:
    function: Node
    arguments: list[Argument]  # The result comes last, and has no size if there is none.
    gates: Gates
    stages: list[Stage]
    undefined: Bit


def logic_of(unit: Unit, name: str) -> Logic:
    run = Execution(unit)
    try:
        return _run(unit, name, run)
    except UnsupportedError as error:
        unit.syntax.refuse((run.memory.current or unit.definition(name)).cursor, str(error))
    except TooLargeError:
        assert run.memory.current
        unit.syntax.refuse(
            run.memory.current.cursor, f"the circuit has over {MOST_GATES:,} gates by here"
        )


def _run(unit: Unit, name: str, run: Execution) -> Logic:
    function, memory = unit.function(name), run.memory
    parameters = [each for each in function.children if each.kind == Kind.PARM_DECL]
    objects, values = [], list[Value]()
    for number, each in enumerate(parameters):
        if _is_pointer(each.type):
            objects.append(Object(each.name, MOST_BYTES, argument=number))
            values.append(Pointer(objects[-1]))
            if _PROMISED.search(unit.syntax.spelling(each.cursor)):
                memory.promise(objects[-1], each.type.size, is_written=True)
        else:
            objects.append(Object(each.name, _size_of_data(each.type), None, number, True))
            values.append(run.load(Place(Pointer(objects[-1]), each.type)))
    type_ = Type(function.cursor.result_type)
    result = Object(
        "result", 0 if type_.is_void else _size_of_data(type_), None, len(objects), True
    )
    value = run.call(name, values)
    if result.size:
        memory.write(Pointer(result), to_cells(value))
    memory.flush()
    if not any(each.stores for each in memory.stages):
        raise UnsupportedError(f"'{name}' has no result")
    arguments = [
        Argument(
            each.name,
            each.size if each.is_private else memory.reached.get(each, 0),
            not each.is_private,
            {
                n: each.size if each.is_private else memory.path.valid.get((each, n), 0)
                for n in (False, True)
            },
        )
        for each in (*objects, result)
    ]
    return Logic(function, arguments, run.gates, memory.stages, memory.undefined)


def _is_pointer(type_: Type) -> bool:
    return type_.is_pointer or type_.is_array


def _size_of_data(type_: Type) -> int:
    if not type_.is_data:
        raise UnsupportedError("arguments and results must be integers, or pointers to them")
    return type_.size


def write_circuit(logic: Logic, form: Form, body: Body) -> int:
    """Writes code that works on the memory at `_a[n]` for each argument. Gives its LUT count."""
    loads = [each for stage in logic.stages for each in stage.loads]
    stores = [each for stage in logic.stages for each in stage.stores]
    circuit = synthesise(
        logic.gates,
        [bit for each in loads for bit in each.bits],
        [bit for each in stores for bit in each.bits],
        form.lut_inputs,
        restructure=False,
    )
    inputs, outputs = _bytes(circuit.inputs), _bytes(circuit.outputs)
    held: Held = {}

    @functools.cache
    def usable(number: int, is_written: bool) -> str:
        body.helpers["usable"] = MAPPING_TEST.read_text() + _USABLE.read_text()
        argument = logic.arguments[number]
        sizes = f"{argument.valid[is_written]}, {argument.size}"
        return body.let(f"seqct_usable(_a[{number}], {sizes}, {is_written:d})")

    def test(byte: Transfer, is_written: bool) -> str:
        if byte.offset < logic.arguments[byte.argument].valid[is_written]:
            return "1"
        return f"{byte.offset} < {usable(byte.argument, is_written)}"

    waiting = list(circuit.luts)
    for stage in logic.stages:
        for each in stage.loads:
            name = body.opaque(f"{test(each, False)} ? _a[{each.argument}][{each.offset}] : 0")
            held |= {wire: (name, n) for n, wire in enumerate(next(inputs))}
        ready, waiting = _split(waiting, held)
        evaluate(body, replace(circuit, luts=ready), held, form)
        for each in stage.stores:
            value = gather(next(outputs), held)
            place = f"_a[{each.argument}][{each.offset}]"
            body.do(f"if ({test(each, True)}) {place} = (unsigned char)({value});")
    return len(circuit.luts)


def _bytes(wires: tuple[Wire, ...]) -> Iterator[tuple[Wire, ...]]:
    return (wires[at : at + 8] for at in range(0, len(wires), 8))


def _split(luts: list[Lut], held: Held) -> tuple[tuple[Lut, ...], list[Lut]]:
    """Those that need no later load, and the rest. Each comes after its inputs."""
    known: set[Wire] = {*held, "0", "1"}
    for each in luts:
        if known.issuperset(each.inputs):
            known.add(each.output)
    return tuple(n for n in luts if n.output in known), [n for n in luts if n.output not in known]
