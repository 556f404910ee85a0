"""Runs a C function on gates. It unrolls loops, inlines calls and takes both sides of branches."""

from collections import deque
from dataclasses import dataclass, field, replace

from seqct.mitigations.lut.circuit.expressions import Expressions, Place, Value
from seqct.mitigations.lut.circuit.gates import FALSE, TRUE
from seqct.mitigations.lut.circuit.memory import Object, Path, Pointer, to_cells
from seqct.mitigations.lut.circuit.nodes import POINTER_BYTES, Member, Node, Type, UnsupportedError
from seqct.mitigations.lut.circuit.unit import Unit
from seqct.mitigations.lut.circuit.words import Word, word
from seqct.mitigations.tables.syntax import Kind, attributes, is_static

_MOST_TURNS, _MOST_SECRET_TURNS, _DEEPEST_CALL = 1 << 16, 1 << 10, 24
_LOOPS = (Kind.FOR_STMT, Kind.WHILE_STMT, Kind.DO_STMT)
_CASES = (Kind.CASE_STMT, Kind.DEFAULT_STMT)
_NOWHERE = Path(FALSE)


@dataclass
class _Frame:
    result: Place | None
    variables: dict[object, Place] = field(default_factory=dict)
    # The paths that wait at each place ahead: "return", "break", "continue", or a label.
    waiting: dict[object, list[Path]] = field(default_factory=dict)


class Execution(Expressions):
    def __init__(self, unit: Unit) -> None:
        super().__init__()
        self._unit, self._turns = unit, 0
        self._frames: list[_Frame] = []

    def call(self, name: str, arguments: list[Value]) -> Value:
        function = self._unit.function(name)
        parameters = [each for each in function.children if each.kind == Kind.PARM_DECL]
        if len(self._frames) > _DEEPEST_CALL:
            raise UnsupportedError(f"calls nest over {_DEEPEST_CALL} deep here")
        type_ = Type(function.cursor.result_type)
        result = None if type_.is_void else self._create(name, type_)
        self._frames.append(frame := _Frame(result))
        for each, value in zip(parameters, arguments, strict=True):
            frame.variables[each.key] = self._create(each.name, each.type, is_parameter=True)
            self.store(frame.variables[each.key], value)
        frame.waiting["return"] = []
        self._run(function.children[-1])
        self._arrive("return")
        self._frames.pop()
        value = self.load(result) if result else ()
        self.memory.forget([n.at.target for n in (*frame.variables.values(), result) if n])
        return value

    def variable(self, declaration: Node) -> Place:
        if place := self._frames[-1].variables.get(declaration.key):
            return place
        return Place(Pointer(self._unit.constant(declaration)), declaration.type)

    def temporary(self, node: Node) -> Place:
        if node.kind == Kind.COMPOUND_LITERAL_EXPR:
            return self._define(node, node, node.children[-1])
        if node.kind == Kind.STRING_LITERAL:
            return Place(Pointer(Object(node.name, len(node.string), node.string)), node.type)
        if not node.type.is_record:
            raise UnsupportedError("a circuit cannot take the address of this")
        return self._define(node, node, node)

    def block(self, node: Node) -> Value:
        waiting, self._frames[-1].waiting = self._frames[-1].waiting, {}
        *first, last = node.children or [node]
        for each in first:
            self._run(each)
        value = self.value(last) if last.kind and last.kind.is_expression() else self._run(last)
        self._frames[-1].waiting = waiting
        return value

    def _create(self, name: str, type_: Type, *, is_parameter: bool = False) -> Place:
        holds_pointer = is_parameter and type_.is_array
        target = Object(name, POINTER_BYTES if holds_pointer else type_.size)
        return Place(self.memory.create(target), type_, holds_pointer)

    def _define(self, key: object, node: Node, initialiser: Node | None) -> Place:
        variables = self._frames[-1].variables
        if key in variables:
            self.memory.create(variables[key].at.target)
        else:
            variables[key] = self._create(node.name, node.type)
        if initialiser:
            self._initialise(variables[key], deque([initialiser]))
        return variables[key]

    def _initialise(self, place: Place, values: deque[Node]) -> None:
        """Takes as many of `values` as it needs, since inner braces may be left out."""
        type_, first = place.type, values[0]
        is_whole = first.kind != Kind.INIT_LIST_EXPR and (
            type_.is_record and first.type.is_record and first.type.size == type_.size
        )
        if is_braced := first.kind == Kind.INIT_LIST_EXPR:
            values = deque(values.popleft().children)
        if not values:
            return
        if (
            type_.is_array
            and type_.target.is_integer
            and values[0].bare.kind == Kind.STRING_LITERAL
        ):
            text = values.popleft().bare.string[: type_.size]
            self.memory.write(place.at, tuple(word(each, 8) for each in text))
        elif is_whole or not (type_.is_array or type_.is_record):
            node = values.popleft()
            self.store(place, self.convert(self.value(node), node.type.is_signed, type_))
        else:
            self._initialise_parts(place, values, is_braced=is_braced)

    def _initialise_parts(self, place: Place, values: deque[Node], *, is_braced: bool) -> None:
        parts, done = deque(place.type.parts), set()
        while values and (is_braced if values[0].type.is_void else parts):
            if values[0].type.is_void:
                parts = deque(_designated(place.type, values[0]))
                values[0] = values[0].children[-1]
            if (part := parts.popleft()).offset in done:
                raise UnsupportedError("this initialises a part twice")
            done.add(part.offset)
            self._initialise(Place(self.memory.moved(place.at, part.offset), part.type), values)

    def _run(self, node: Node) -> Value:
        outer, self.memory.current = self.memory.current, node
        if self.memory.path.guard != FALSE or node.kind in (Kind.LABEL_STMT, *_CASES):
            self._statement(node)
        self.memory.current = outer
        return ()

    def _statement(self, node: Node) -> None:
        kind, children, frame = node.kind, node.children, self._frames[-1]
        if kind == Kind.COMPOUND_STMT:
            labels = (n for each in children for n in _labels(each) if n.kind == Kind.LABEL_STMT)
            frame.waiting |= {("label", each.name): [] for each in labels}
        if kind in (Kind.COMPOUND_STMT, Kind.DECL_STMT, Kind.NULL_STMT):
            for each in children:
                self._run(each)
        elif kind == Kind.VAR_DECL:
            self._declare(node)
        elif kind == Kind.IF_STMT:
            test, yes, *no = children
            self.either_way(
                self.test(test), lambda: self._run(yes), lambda: self._run(no[0]) if no else ()
            )
        elif kind in _LOOPS:
            self._loop(node)
        elif kind == Kind.SWITCH_STMT:
            self._switch(*children)
        elif kind in (Kind.LABEL_STMT, *_CASES):
            self._arrive(node if kind in _CASES else ("label", node.name))
            self._run(children[-1])
        elif kind == Kind.RETURN_STMT:
            value = self.value(children[0]) if children else ()
            if frame.result and children:
                self.memory.write(frame.result.at, to_cells(value))
            self._leave("return")
        elif kind in (Kind.BREAK_STMT, Kind.CONTINUE_STMT):
            self._leave("break" if kind == Kind.BREAK_STMT else "continue")
        elif kind == Kind.GOTO_STMT:
            self._leave(("label", next(node.cursor.get_children()).spelling))
        elif kind and kind.is_expression():
            self.value(node)
        elif kind != Kind.UNEXPOSED_STMT or [n.kind for n in children] != [Kind.NULL_STMT]:
            raise UnsupportedError("a circuit cannot run this kind of statement")

    def _declare(self, node: Node) -> None:
        if is_static(node.cursor):
            return
        if unknown := attributes(node.cursor) - {"aligned", "unused"}:
            raise UnsupportedError(f"a circuit cannot keep the attribute '{min(unknown)}'")
        self._define(node.key, node, node.initialiser)

    def _leave(self, target: object) -> None:
        waiting = self._frames[-1].waiting
        if target not in waiting:
            raise UnsupportedError("a circuit can only jump ahead, to a block that it is in")
        waiting[target].append(self.memory.path)
        self.memory.path = _NOWHERE

    def _arrive(self, target: object) -> None:
        waiting = self._frames[-1].waiting
        if target not in waiting:
            raise UnsupportedError("a circuit cannot jump into another statement")
        for each in reversed(waiting.pop(target)):
            self.memory.path = self.memory.join(each, self.memory.path)

    def _loop(self, node: Node) -> None:
        start, test, step, body = self._unit.clauses(node)
        memory, waiting = self.memory, self._frames[-1].waiting
        outer = {key: waiting[key] for key in ("break", "continue") if key in waiting}
        if start:
            self._run(start)
        exits, is_first = list[Path](), node.kind == Kind.DO_STMT
        while memory.path.guard != FALSE:
            guard = memory.path.guard
            waiting["break"], waiting["continue"] = exits, []
            if test and not is_first:
                goes_on = self.test(test)
                exits += [memory.narrowed(goes_on ^ 1)] if goes_on != TRUE else []
                memory.path = memory.narrowed(goes_on)
            is_first = False
            self._run(body)
            self._arrive("continue")
            if step:
                self._run(step)
            self._count_turn(len(exits) if memory.path.guard != guard else 0)
        waiting["break"] = exits
        self._arrive("break")
        waiting.update(outer.items())

    def _count_turn(self, exits: int) -> None:
        self._turns += 1
        if exits.bit_count() == 1 and self.gates.is_never(self.memory.path.guard):
            self.memory.path = _NOWHERE
        if self._turns > _MOST_TURNS:
            raise UnsupportedError(f"the loops take over {_MOST_TURNS:,} turns in all")
        if exits > _MOST_SECRET_TURNS:
            raise UnsupportedError("the arguments decide how long this loop runs: give it a bound")

    def _switch(self, selector: Node, body: Node) -> None:
        value, waiting = self.number(selector), self._frames[-1].waiting
        statements = body.children if body.kind == Kind.COMPOUND_STMT else [body]
        cases = [each for n in statements for each in _labels(n) if each.kind in _CASES]
        if len(cases) != _count_cases(body):
            raise UnsupportedError("a circuit cannot jump into another statement")
        tests = {n: self._matches(n, value) for n in cases if n.kind == Kind.CASE_STMT}
        other = self.memory.narrowed(self.gates.any(tests.values()) ^ 1)
        waiting |= {n: [self.memory.narrowed(tests[n]) if n in tests else other] for n in cases}
        outer, before = waiting.get("break"), self.memory.path.guard
        jumps = sum(len(each) for key, each in waiting.items() if key not in cases)
        waiting["break"] = [other] * (len(tests) == len(cases))
        self.memory.path = _NOWHERE
        for each in statements:
            self._run(each)
        self._arrive("break")
        waiting |= {} if outer is None else {"break": outer}
        if jumps == sum(map(len, waiting.values())):
            self.memory.path = replace(self.memory.path, guard=before)

    def _matches(self, case: Node, value: Word) -> int:
        low, *high = (word(each.constant or 0, len(value)) for each in case.children[:-1])
        if not high:
            return self.gates.equal(value, low)
        subtract = self.gates.subtract
        return self.gates.less(subtract(high[0], low), subtract(value, low)) ^ 1


def _designated(type_: Type, initialiser: Node) -> list[Member]:
    """The part that it names, and those after it."""
    *names, _ = map(Node, initialiser.cursor.get_children())
    if len(names) != 1:
        raise UnsupportedError("a circuit reads only plain designators, such as .name or [1]")
    if type_.is_array:
        return type_.parts[names[0].constant :]
    at = [each.name for each in type_.members].index(names[0].name)
    return type_.members[at : at + 1 if type_.is_union else None]


def _labels(statement: Node) -> list[Node]:
    is_label = statement.kind in (Kind.LABEL_STMT, *_CASES)
    return [statement, *_labels(statement.children[-1])] if is_label else []


def _count_cases(node: Node) -> int:
    below = (each for each in node.children if each.kind != Kind.SWITCH_STMT)
    return (node.kind in _CASES) + sum(map(_count_cases, below))
