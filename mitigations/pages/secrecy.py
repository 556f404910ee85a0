"""Which expressions of a C file may depend on a secret.

The analysis ignores the order of statements and does not tell calls, elements or members apart, and
pointers that may be equal share one target, as Steensgaard's do. So it errs towards secret.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from seqct.harness.support.errors import UsageError
from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.origins import Origins
from seqct.mitigations.pages.tree import JUMPS, LOOPS, VARIABLES, Tree, Variable, is_named
from seqct.mitigations.tables.syntax import Cursor, Kind, TypeKind, kind


class _Cell:
    """A value or a piece of memory."""

    def __init__(self) -> None:
        self._merged: _Cell | None = None
        self._target: _Cell | None = None

    @property
    def leader(self) -> "_Cell":
        cell = self
        while cell._merged:
            cell._merged = cell._merged._merged or cell._merged  # Keeps paths short.
            cell = cell._merged
        return cell

    @property
    def target(self) -> "_Cell":
        """What it points to."""
        leader = self.leader
        leader._target = leader._target or _Cell()
        return leader._target

    def merge(self, other: "_Cell") -> None:
        one, two = self.leader, other.leader
        if one is two:
            return
        one._merged = two
        if one._target:
            two.target.merge(one._target)


@dataclass(frozen=True)
class _Context:
    function: Tree
    conditions: tuple[tuple[Tree, _Cell], ...] = ()  # Each construct around here.


class Secrecy:
    """`secret` and `public` name variables, as NAME or FUNCTION:NAME. `public` names members too.

    Of a secret pointer, only what it points to is secret. The arrays in `aligned` show no index.
    """

    def __init__(
        self, code: Code, secret: Sequence[str], public: Sequence[str], aligned: Sequence[str]
    ) -> None:
        self._code, self._aligned, self._origins = code, aligned, Origins(code, public)
        self._secret, self._public = set(secret), set(public)
        self._matched: set[str] = set()
        self._cells: dict[object, _Cell] = defaultdict(_Cell)
        self._flows: list[tuple[_Cell, _Cell]] = []
        self._sources: list[_Cell] = []
        self._addresses: dict[Tree, _Cell] = {}
        self._indirect = [f for n, f in code.functions.items() if n in code.taken_by_address]
        for tree in (*code.globals, *code.functions.values()):
            self._visit(tree, _Context(tree))
        for name in sorted((self._secret | self._public) - self._matched):
            raise UsageError(f"{code.syntax.path} has no variable named '{name}'")
        self._reached = self._spread()

    def is_secret(self, node: Tree) -> bool:
        return node in self._cells and self._cells[node].leader in self._reached

    def holds_secret(self, node: Tree) -> bool:
        """Whether it is secret or points to a secret."""
        return self.is_secret(node) or self._cells[node].target.leader in self._reached

    def has_secret_address(self, node: Tree) -> bool:
        """Whether a secret can decide the page that it accesses."""
        if node not in self._addresses or self._addresses[node].leader not in self._reached:
            return False
        while node.base and not node.base.variable:
            node = node.base
        pointers = [each for each in node.children if each.is_pointer or each.is_array]
        while pointers and pointers[0].operator == "+":
            pointers = [each for each in pointers[0].children if each.is_pointer or each.is_array]
        is_public = pointers and not self.is_secret(pointers[0])
        return not (is_public and self._origins.points_into(pointers[0], self._aligned))

    def is_branch(self, node: Tree) -> bool:
        """Whether a secret decides which of its children run."""
        decider = node if node.operator in ("&&", "||") else node.condition
        return bool(decider and self.is_secret(decider))

    def is_leak(self, node: Tree) -> bool:
        return self.is_branch(node) or self.has_secret_address(node)

    def is_left(self, node: Tree) -> bool:
        """Whether a secret decides when a jump leaves this loop, switch or function."""
        return self._cells[node, "left"].leader in self._reached

    def is_continued(self, loop: Tree) -> bool:
        return self._cells[loop, "continued"].leader in self._reached

    def controls(self, node: Tree) -> bool:
        """Whether a secret decides which parts of it run."""
        return self.is_branch(node) or self.is_left(node) or self.is_continued(node)

    def _spread(self) -> set[_Cell]:
        onward = defaultdict(list)
        for source, sink in self._flows:
            onward[source.leader].append(sink.leader)
        reached, pending = set(), [each.leader for each in self._sources]
        while pending:
            if (cell := pending.pop()) not in reached:
                reached.add(cell)
                pending += onward[cell]
        return reached

    def _is_named(self, declaration: Cursor, names: set[str]) -> bool:
        self._matched |= {each for each in names if is_named(declaration, [each])}
        return bool(is_named(declaration, names))

    def _flow(self, sources: Iterable[_Cell], sink: _Cell) -> None:
        self._flows += [(source, sink) for source in sources]

    def _copy(self, source: _Cell, sink: _Cell) -> None:
        self._flow([source], sink)
        source.target.merge(sink.target)

    def _control(self, context: _Context, variable: Variable | None = None) -> list[_Cell]:
        """What decides whether a store runs, as far as it matters to `variable`."""
        around = [(context.function, self._cells[context.function, "runs"]), *context.conditions]
        return [cell for node, cell in around if not (variable and node.declares(variable))]

    def _inside(self, node: Tree, child: Tree, context: _Context) -> _Context:
        added = []
        if node.kind in LOOPS or (node.condition and child is not node.condition):
            added.append((node, self._cells[node.condition]))
        if node.kind in (*LOOPS, Kind.SWITCH_STMT, Kind.FUNCTION_DECL):
            added.append((node, self._cells[node, "left"]))
        if node.kind in LOOPS and child is node.body:
            added.append((child, self._cells[node, "continued"]))
        return _Context(context.function, (*context.conditions, *added)) if added else context

    def _jump(self, node: Tree, operands: list[_Cell], context: _Context) -> None:
        """What decides a jump decides whether the rest of its target runs."""
        cells = [cell for _, cell in context.conditions]
        skipped = self._cells[
            node.target, "continued" if node.kind == Kind.CONTINUE_STMT else "left"
        ]
        self._flow(cells[cells.index(skipped) + 1 :], skipped)
        result = self._cells[context.function, "result"]
        self._flow([self._cells[context.function, "left"]], result)
        for each in operands:
            self._copy(each, result)

    def _visit(self, node: Tree, context: _Context) -> None:
        """Gives `node` a cell for its value. One that names memory gets that as its place too."""
        value = self._cells[node]
        for child in node.children:
            self._visit(child, self._inside(node, child, context))
        operands = [self._cells[each] for each in node.children]

        if place := self._place(node, operands):
            self._read(node, place, operands)
        elif node.operator == "&x":
            value.target.merge(self._cells[node.children[0], "place"])
            # Taking an address accesses nothing, but the pointer is as secret as that address.
            self._flow(filter(None, [self._addresses.pop(node.children[0], None)]), value)
        elif node.is_store:
            stored = self._cells[node.children[0], "place"]
            for each in operands[node.operator == "=" :]:
                self._flow([each], value)
            value.target.merge(operands[-1 if node.operator == "=" else 0].target)
            self._copy(value, stored)
            self._flow(filter(None, [self._addresses.get(node.children[0])]), stored)
            self._flow(self._control(context, node.children[0].root), stored)
        elif node.kind == Kind.CALL_EXPR or node.kind == Kind.ASM_STMT:
            self._call(node, context)
        elif node.kind in JUMPS:
            self._jump(node, operands, context)
        else:
            self._flow(operands, value)
            if node.kind == Kind.UNEXPOSED_EXPR:  # Such as va_arg, which reads through its operand.
                for each in operands:
                    self._copy(each.target, value)
            pointers = [each for each in node.children if each.is_pointer or each.is_array]
            if not (pointers and node.kind == Kind.BINARY_OPERATOR and not node.is_pointer):
                is_expression = node.kind is None or node.kind.is_expression()
                origins = pointers if pointers and node.is_pointer else node.children
                for origin in origins if is_expression else node.children[-1:]:
                    value.target.merge(self._cells[origin].target)

    def _place(self, node: Tree, operands: list[_Cell]) -> _Cell | None:
        if node.variable:
            return self._cells[node.variable]
        if node.kind == Kind.COMPOUND_LITERAL_EXPR:
            return _Cell()
        is_member = node.kind == Kind.MEMBER_REF_EXPR and node.children
        if is_member and not (base := node.children[0]).is_pointer and not base.is_array:
            if base in self._addresses:
                self._addresses[node] = self._addresses.pop(base)
            if (base, "place") not in self._cells:  # Such as the result of a call.
                self._copy(operands[0], self._cells[base, "place"])
            return self._cells[base, "place"]
        if not (is_member or node.kind == Kind.ARRAY_SUBSCRIPT_EXPR or node.operator == "*x"):
            return None
        self._flow(operands, self._addresses.setdefault(node, _Cell()))
        pointers = [each for each in node.children if each.is_pointer or each.is_array]
        if pointers:
            return self._cells[pointers[0]].target
        return self._cells[node.children[0], "place"]  # An element of a vector.

    def _read(self, node: Tree, place: _Cell, operands: list[_Cell]) -> None:
        value = self._cells[node]
        self._cells[node, "place"] = place
        if node.kind in (*VARIABLES, Kind.COMPOUND_LITERAL_EXPR):
            for each in operands[-1:]:
                self._copy(each, place)
        if node.variable and self._is_named(node.variable.cursor, self._secret):
            self._sources += [place.target] if node.is_pointer else [place, place.target]
        self._flow(filter(None, [self._addresses.get(node)]), value)
        if node.is_array:
            self._addresses.pop(node, None)
            value.target.merge(place)
        else:
            value.target.merge(place.target)
            if not (node.declaration and self._is_named(node.declaration, self._public)):
                self._flow([place], value)

    def _call(self, node: Tree, context: _Context) -> None:
        value, functions = self._cells[node], self._code.functions
        arguments = node.children[node.kind == Kind.CALL_EXPR :]
        is_indirect = node.kind == Kind.CALL_EXPR and not node.callee
        known = functions.get(node.callee or "")
        for callee in [known] if known else self._indirect if is_indirect else []:
            parameters = callee.parameters
            for argument, parameter in zip(arguments, parameters, strict=False):
                self._copy(self._cells[argument], self._cells[parameter])
            self._flow(self._control(context), self._cells[callee, "runs"])
            self._copy(self._cells[callee, "result"], value)
            if callee.cursor.type.kind == TypeKind.FUNCTIONPROTO and len(arguments) > len(
                parameters
            ):
                for each in arguments[len(parameters) :]:
                    self._copy(self._cells[each], self._cells["variadic"])
        if not known:
            self._call_unknown(node, arguments, context)

    def _call_unknown(self, node: Tree, arguments: list[Tree], context: _Context) -> None:
        """Anything that it can read may reach anything that it can write."""
        value, mixed = self._cells[node], _Cell()
        writable = _writable_arguments(node, arguments)
        for each in arguments:
            cell = self._cells[each]
            is_pointer = each.is_pointer or each.is_array or each.type == TypeKind.RECORD
            self._flow([cell, cell.target, cell.target.target] if is_pointer else [cell], mixed)
            written = [cell.target] if is_pointer and each in writable else []
            if node.kind == Kind.ASM_STMT and (each, "place") in self._cells:
                written.append(self._cells[each, "place"])
            for place in written:
                self._flow([mixed, *self._control(context)], place)
            if is_pointer and node.callee in ("memcpy", "memmove"):
                cell.target.target.merge(self._cells[arguments[0]].target.target)
            if is_pointer and node.is_pointer and each in writable:
                value.target.merge(cell.target)
        if node.callee == "__builtin_va_start":
            self._copy(self._cells["variadic"], self._cells[arguments[0]].target)
        self._flow([mixed], value.target if node.is_pointer else value)


def _writable_arguments(call: Tree, arguments: list[Tree]) -> list[Tree]:
    declared = call.children[0].cursor.referenced if call.callee else None
    if not declared or kind(declared) != Kind.FUNCTION_DECL:
        return arguments
    types = [each.type.get_canonical() for each in declared.get_arguments()]
    constant = [t.kind == TypeKind.POINTER and t.get_pointee().is_const_qualified() for t in types]
    return [each for n, each in enumerate(arguments) if not any(constant[n : n + 1])]
