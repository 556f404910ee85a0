"""C's expressions, evaluated on gates."""

import abc
import re
from collections.abc import Callable
from dataclasses import dataclass

from seqct.mitigations.lut.circuit.gates import FALSE, TRUE, Bit
from seqct.mitigations.lut.circuit.memory import (
    MOST_BYTES,
    OFFSET_BITS,
    Memory,
    Pointer,
    to_cells,
    to_pointer,
    to_word,
)
from seqct.mitigations.lut.circuit.nodes import POINTER_BYTES, Node, Type, UnsupportedError
from seqct.mitigations.lut.circuit.words import Word, Words, inverted, known, resized, word
from seqct.mitigations.tables.syntax import Kind

Value = Word | Pointer  # A structure is the word of all its bytes, and void is the empty word.

_INT_BITS = 32
_LITERALS = (Kind.INTEGER_LITERAL, Kind.CHARACTER_LITERAL, Kind.CXX_UNARY_EXPR)
_PLACES = (
    Kind.DECL_REF_EXPR,
    Kind.ARRAY_SUBSCRIPT_EXPR,
    Kind.MEMBER_REF_EXPR,
    Kind.COMPOUND_LITERAL_EXPR,
    Kind.STRING_LITERAL,
)
# For each: whether the operands are swapped, and whether the answer is inverted.
_ORDERS = {"<": (False, 0), ">": (True, 0), ">=": (False, 1), "<=": (True, 1)}
_BUILTIN = re.compile(r"__builtin_(bswap|popcount|parity|clz|ctz|expect)(?:\d+|l|ll)?")


@dataclass(frozen=True)
class Place:
    at: Pointer
    type: Type
    holds_pointer: bool = False  # clang gives an array parameter the type it was written with.


class Expressions(abc.ABC):
    def __init__(self) -> None:
        self.gates = Words()
        self.memory = Memory(self.gates)

    @abc.abstractmethod
    def variable(self, declaration: Node) -> Place: ...

    @abc.abstractmethod
    def temporary(self, node: Node) -> Place:
        """Storage for a literal, or for a structure that is only a value."""

    @abc.abstractmethod
    def call(self, name: str, arguments: list[Value]) -> Value: ...

    @abc.abstractmethod
    def block(self, node: Node) -> Value:
        """A statement expression."""

    def value(self, node: Node) -> Value:
        outer, self.memory.current = self.memory.current, node
        result = self._value(node)
        self.memory.current = outer
        return result

    def number(self, node: Node) -> Word:
        return _as_word(self.value(node))

    def test(self, node: Node) -> Bit:
        return self.gates.any(self.number(node))

    def load(self, place: Place) -> Value:
        if place.holds_pointer or place.type.is_pointer:
            return to_pointer(self.memory.read(place.at, POINTER_BYTES))
        if place.type.is_array:
            return place.at
        self._refuse_volatile(place)
        bits = to_word(self.memory.read(place.at, place.type.size))
        if place.type.is_bool:
            self.memory.undefined_if(self.gates.any(bits[1:]), "this is neither true nor false")
            return resized(bits[:1], len(bits))
        return bits

    def store(self, place: Place, value: Value) -> Value:
        self._refuse_volatile(place)
        self.memory.write(place.at, to_cells(value))
        return value

    def either_way(self, test: Bit, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        """Follows both sides of a branch, unless one is known to be taken."""
        memory, values, ends = self.memory, [], []
        for path, side in ((memory.narrowed(test), yes), (memory.narrowed(test ^ 1), no)):
            memory.path = path
            values += [side()] if path.guard != FALSE else []
            ends.append(memory.path)
        memory.path = memory.join(ends[0], ends[1], test)
        if len(values) == 1:
            return values[0]
        chosen = memory.choose(test, values[0], values[1])
        return to_pointer([chosen]) if chosen is None else chosen

    def _refuse_volatile(self, place: Place) -> None:
        target = place.at.target
        if place.type.is_volatile and (target.argument is not None or target.data is not None):
            raise UnsupportedError("a pure function cannot use volatile memory")

    def _value(self, node: Node) -> Value:
        kind, children = node.kind, node.children
        if kind == Kind.PAREN_EXPR:
            return self.value(children[0])
        if node.is_implicit or kind == Kind.CSTYLE_CAST_EXPR:
            return self.convert(self.value(children[-1]), children[-1].type.is_signed, node.type)
        is_named = kind == Kind.DECL_REF_EXPR and node.declaration.kind == Kind.ENUM_CONSTANT_DECL
        if (is_named or kind in _LITERALS) and node.constant is not None:
            return word(node.constant, 8 * node.type.size)
        if kind in _PLACES or node.operator == "*x":
            return self.load(self._place(node))
        if kind == Kind.UNARY_OPERATOR:
            return self._unary(node, children[0])
        if kind in (Kind.BINARY_OPERATOR, Kind.COMPOUND_ASSIGNMENT_OPERATOR):
            return self._binary(node, *children)
        if kind == Kind.CONDITIONAL_OPERATOR:
            test, yes, no = children
            return self.either_way(self.test(test), lambda: self.value(yes), lambda: self.value(no))
        if kind == Kind.CALL_EXPR:
            return self._call(node)
        if kind == Kind.StmtExpr:
            return self.block(children[0])
        raise UnsupportedError("a circuit cannot compute this kind of expression")

    def _place(self, node: Node) -> Place:
        kind, children = node.kind, node.children
        if kind == Kind.PAREN_EXPR:
            return self._place(children[0])
        if kind == Kind.DECL_REF_EXPR:
            return self.variable(node.declaration)
        if node.operator == "*x":
            return Place(_as_pointer(self.value(children[0])), node.type)
        if kind == Kind.ARRAY_SUBSCRIPT_EXPR:
            operands = [(self.value(each), each.type) for each in children]
            return Place(_as_pointer(self._addressing("+", *operands)), node.type)
        if kind == Kind.MEMBER_REF_EXPR:
            (base,) = children
            is_direct = base.type.is_record
            at = self._place(base).at if is_direct else _as_pointer(self.value(base))
            record = base.type if is_direct else base.type.target
            offset = next(each.offset for each in record.members if each.name == node.name)
            return Place(self.memory.moved(at, offset), node.type)
        return self.temporary(node)

    def convert(self, value: Value, is_signed: bool, to: Type) -> Value:
        if to.is_void:
            return ()
        if to.is_pointer or to.is_array:
            return _as_pointer(value)
        if to.is_bool:
            return resized((self.gates.any(_as_word(value)),), 8)
        return resized(_as_word(value), 8 * to.size, signed=is_signed)

    def _unary(self, node: Node, operand: Node) -> Value:
        sign = node.operator.replace("x", "")
        if sign == "&":
            return self._place(operand).at
        if sign == "!":
            return resized((self.test(operand) ^ 1,), _INT_BITS)
        if sign in ("++", "--"):
            place = self._place(operand)
            old = self.load(place)
            if isinstance(old, Pointer):
                new: Value = self.memory.moved(old, int(sign[0] + "1") * _stride(place.type))
            else:
                new = self.gates.add(old, word(int(sign[0] + "1"), len(old)))
                new = self.convert(new, False, place.type)
            self.store(place, new)
            return old if node.operator[0] == "x" else new
        if sign == "+":
            return self.value(operand)
        bits = self.number(operand)
        return inverted(bits) if sign == "~" else self.gates.negate_if(TRUE, bits)

    def _binary(self, node: Node, left: Node, right: Node) -> Value:
        sign = node.operator
        if sign == ",":
            return (self.value(left), self.value(right))[1]
        if sign in ("&&", "||"):
            decided = int(sign == "||")
            return self.either_way(
                self.test(left) ^ decided,
                lambda: resized((self.test(right),), _INT_BITS),
                lambda: word(decided, _INT_BITS),
            )
        if sign == "=":
            return self.store(self._place(left), self.value(right))
        if node.kind == Kind.COMPOUND_ASSIGNMENT_OPERATOR:
            return self._update(sign[:-1], self._place(left), self.number(right), right.type)
        one, two = self.value(left), self.value(right)
        if isinstance(one, Pointer) or isinstance(two, Pointer):
            return self._addressing(sign, (one, left.type), (two, right.type))
        return self._arithmetic(sign, one, two, left.type.is_signed)

    def _update(self, sign: str, place: Place, operand: Word, type_: Type) -> Value:
        """clang has converted the operand to the type of the computation, except for a shift."""
        old = self.load(place)
        if isinstance(old, Pointer):
            return self.store(place, self._addressing(sign, (old, place.type), (operand, type_)))
        width, is_signed = len(operand), type_.is_signed
        if sign in ("<<", ">>"):
            width, is_signed = max(len(old), _INT_BITS), place.type.is_signed
        old = resized(old, width, signed=place.type.is_signed)
        new = self._arithmetic(sign, old, operand, is_signed)
        return self.store(place, self.convert(new, is_signed, place.type))

    def _arithmetic(self, sign: str, one: Word, two: Word, signed: bool) -> Word:
        gates = self.gates
        if sign in _ORDERS:
            is_swapped, flip = _ORDERS[sign]
            one, two = (two, one) if is_swapped else (one, two)
            return resized((gates.less(one, two, signed=signed) ^ flip,), _INT_BITS)
        if sign in ("==", "!="):
            return resized((gates.equal(one, two) ^ (sign == "!="),), _INT_BITS)
        if sign in ("<<", ">>"):
            is_far = gates.any(two[(len(one) - 1).bit_length() :])
            self.memory.undefined_if(is_far, "this shifts by the whole width or more")
            if sign == "<<":
                return gates.shift_left(one, two)
            return gates.shift_right(one, two, signed=signed)
        if sign in ("/", "%"):
            self.memory.undefined_if(gates.any(two) ^ 1, "this divides by zero")
            if signed:
                worst = word(1 << len(one) - 1, len(one)) + word(-1, len(two))
                self.memory.undefined_if(gates.equal(one + two, worst), "this division overflows")
            return gates.divide(one, two, signed=signed)[sign == "%"]
        if each_bit := {"&": gates.both, "|": gates.either, "^": gates.xor}.get(sign):
            return tuple(map(each_bit, one, two))
        if sign == "+":
            return gates.add(one, two)
        return gates.subtract(one, two) if sign == "-" else gates.multiply(one, two)

    def _addressing(self, sign: str, *operands: tuple[Value, Type]) -> Value:
        (one, type_), (two, other) = sorted(operands, key=lambda each: isinstance(each[0], tuple))
        one, stride = _as_pointer(one), word(_stride(type_), OFFSET_BITS)
        if isinstance(two, Pointer):
            if one.target is not two.target:
                raise UnsupportedError("a circuit cannot compare pointers into different things")
            result = self._arithmetic(sign, one.offset, two.offset, True)
            return self.gates.divide(result, stride, signed=True)[0] if sign == "-" else result
        distance = self.gates.multiply(resized(two, OFFSET_BITS, signed=other.is_signed), stride)
        return self.memory.moved(one, self.gates.negate_if(int(sign == "-"), distance))

    def _call(self, node: Node) -> Value:
        callee = node.children[0].bare
        if callee.kind != Kind.DECL_REF_EXPR or callee.declaration.kind != Kind.FUNCTION_DECL:
            raise UnsupportedError("a circuit cannot call through a pointer")
        arguments = [self.value(each) for each in node.children[1:]]
        if found := _BUILTIN.fullmatch(callee.name):
            return resized(self._builtin(found[1], _as_word(arguments[0])), 8 * node.type.size)
        name = callee.name.removeprefix("__builtin_")
        is_library = not callee.declaration.cursor.get_definition()
        if name not in ("memcpy", "memmove", "memset") or not is_library:
            return self.call(callee.name, arguments)
        to, source, size = _as_pointer(arguments[0]), arguments[1], known(_as_word(arguments[2]))
        if size is None or size > MOST_BYTES:
            raise UnsupportedError(f"'{name}' needs a fixed size, of up to {MOST_BYTES:,} bytes")
        if size and isinstance(source, Pointer):
            self.memory.write(to, self.memory.read(source, size))
        elif size:
            self.memory.write(to, (_as_word(source)[:8],) * size)
        return to

    def _builtin(self, name: str, bits: Word) -> Word:
        if name == "bswap":
            return to_word(to_cells(bits)[::-1])
        if name in ("clz", "ctz"):
            self.memory.undefined_if(self.gates.any(bits) ^ 1, "this counts the zeros of zero")
            return self.gates.trailing_zeros(bits[::-1] if name == "clz" else bits)
        if name == "expect":
            return bits
        return self.gates.count(bits)[: 1 if name == "parity" else None]


def _stride(pointer: Type) -> int:
    return 1 if pointer.target.is_void else pointer.target.size


def _as_word(value: Value) -> Word:
    if isinstance(value, Pointer):
        raise UnsupportedError("a circuit cannot test a pointer, or use it as a number")
    return value


def _as_pointer(value: Value) -> Pointer:
    if not isinstance(value, Pointer):
        raise UnsupportedError("a circuit cannot use a number as a pointer")
    return value
