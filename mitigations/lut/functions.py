"""`harden lut --function`: replaces the bodies of pure functions by circuits."""

from collections.abc import Sequence
from dataclasses import dataclass

from seqct.harness.support.errors import UsageError
from seqct.mitigations.lut.body import Body
from seqct.mitigations.lut.circuit.synthesis import Logic, logic_of, write_circuit
from seqct.mitigations.lut.circuit.trial import compare
from seqct.mitigations.lut.circuit.unit import Unit
from seqct.mitigations.lut.forms import Form
from seqct.mitigations.tables.compiler import Compiler, Edit, splice
from seqct.mitigations.tables.configurations import Configurations
from seqct.mitigations.tables.syntax import Kind, Syntax, extent_of, span


@dataclass(frozen=True)
class Replaced:
    function: str
    input_bits: int
    output_bits: int
    luts: int
    cases: int  # On which it was compared with the original.


class Functions:
    """`code` goes ahead of `text`, in which no line has moved."""

    def __init__(self, compiler: Compiler, text: bytes, names: Sequence[str], form: Form) -> None:
        syntax = Syntax(compiler, text)
        unit = Unit(compiler, syntax)
        self.code, self.results = "", list[Replaced]()
        edits: list[Edit] = []
        helpers: dict[str, str] = {}
        for name in dict.fromkeys(names):
            if name not in unit:
                raise UsageError(f"{compiler.path} has no function named '{name}'")
            logic, body, circuit = (
                logic_of(unit, name),
                Body(helpers=helpers),
                f"seqct_circuit_{name}",
            )
            edits += _replacement(syntax, logic, circuit)
            luts = write_circuit(logic, form, body)
            code = body.function(f"void {circuit}(unsigned char *const *_a)", None)
            cases = compare(compiler, text, logic, "".join(helpers.values()) + code, circuit)
            loads = sum(len(each.loads) for each in logic.stages)
            stores = sum(len(each.stores) for each in logic.stages)
            self.code += code
            self.results.append(Replaced(name, 8 * loads, 8 * stores, luts, cases))
        self.code = "".join(helpers.values()) + self.code
        used = list(unit.used.values())
        variables = [n.name for n in used if n.kind == Kind.VAR_DECL and not n.is_constant]
        others = Configurations(compiler, syntax, variables)
        tests = others.tests([extent_of(n.cursor) for n in used], [n.name for n in used])
        self.text = splice(text, [*edits, *others.errors()]) + tests


def _replacement(syntax: Syntax, logic: Logic, circuit: str) -> list[Edit]:
    """The original stays, unreachable, for the reader and so that nothing becomes unused."""
    cursor, body = logic.function.cursor, span(logic.function.children[-1].cursor)
    if not syntax.is_here(cursor) or syntax.text[body.start : body.start + 1] != b"{":
        syntax.refuse(
            cursor, f"'{cursor.spelling}' is in a header or a macro, which stay as they are"
        )
    *parameters, result = logic.arguments
    lines, places = [f"void {circuit}(unsigned char *const *);"], []
    for number, each in enumerate(parameters):
        # A copy has an address even if the parameter is in a register.
        lines += [f"__typeof__({each.name}) seqct_{number} = {each.name};"] * (not each.is_pointer)
        places.append(each.name if each.is_pointer else f"&seqct_{number}")
    if result.size:
        call = f"({cursor.spelling})({', '.join(each.name for each in parameters)})"
        lines.append(f"__typeof__(((void)0, {call})) seqct_result;")
        places.append("&seqct_result")
    lines.append(f"unsigned char *seqct_places[{len(places)}];")
    lines += [
        f"seqct_places[{n}] = (unsigned char *)(unsigned long){p};" for n, p in enumerate(places)
    ]
    lines.append(f"{circuit}(seqct_places); return{' seqct_result' * bool(result.size)};")
    opening = f"{{ if (1) {{ {' '.join(lines)} }} "
    return [(range(body.start, body.start), opening.encode()), (range(body.stop, body.stop), b" }")]
