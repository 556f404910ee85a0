"""Makes code harmless on inputs that its secret guard would have kept from it.

A dummy arm must touch the pages that the real one would. So it departs from that only where the
real one could not have run: at an index out of range, a missing address or a zero divisor.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.integers import INT_BYTES, bounds, turns
from seqct.mitigations.pages.secrecy import Secrecy
from seqct.mitigations.pages.tree import DIVISIONS, Tree
from seqct.mitigations.pages.validity import Validity, is_within
from seqct.mitigations.tables.syntax import SIGNED, UNSIGNED, Kind, TypeKind, constant

Wrapper = tuple[str, str]

MOST_TURNS, DEEPEST_RECURSION, _LARGEST_ARRAY = 1 << 28, 1 << 12, 1 << 18
_INTEGERS = (*SIGNED, *UNSIGNED, TypeKind.ENUM, TypeKind.INT128, TypeKind.UINT128)
_NEVER_NEGATIVE = (*UNSIGNED, TypeKind.UINT128)
_SIGNED_NAMES = {
    TypeKind.INT: "int",
    TypeKind.LONG: "long",
    TypeKind.LONGLONG: "long long",
    TypeKind.INT128: "__int128",
}
_OVERFLOWS = ("+", "-", "*", "<<", "-x")


@dataclass
class Dummies:
    code: Code
    secrecy: Secrecy
    validity: Validity
    largest_probe: int = 0  # In bytes. Zero while no address has to be tested at run time.
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def wrappers(self, node: Tree, predicate: str) -> list[Wrapper]:
        """What goes around `node`, outermost first."""
        found = (
            self._as_index(node, predicate),
            self._as_length(node, predicate),
            self._as_divisor(node, predicate),
            self._as_operand(node),
            self._as_pointer(node, predicate),
            self._as_place(node, predicate),
            self._as_sum(node),
        )
        return [each for each in found if each]

    def is_probed(self, place: Tree) -> bool:
        """Whether only the system can say that it is there."""
        first = _parts(place)[-1]
        is_there = first.type == TypeKind.VARIABLEARRAY or self.validity.of_place(first).size
        if is_there and not first.pointer:
            return not all(_length(each) for each in _parts(place) if each.index)
        return not self.validity.of_place(place).holds(place.size, is_written=place.is_stored_to)

    def may_be_anothers(self, place: Tree) -> bool:
        """Whether the secret test may be all that keeps it from another thread's memory."""
        operands = (each.index or each.pointer for each in _parts(place))
        is_in_table = any(each and self.secrecy.is_secret(each) for each in operands)
        return self.is_probed(place) and not is_in_table

    def is_safe_call(self, call: Tree) -> bool:
        """Of `memcpy` or `memset`."""
        to, source, size = call.children[1:]
        most = (bounds(size, by_type=True) or (0, 0))[1]
        pointers = [to, source] if call.callee == "memcpy" else [to]
        if all(self.validity.of_pointer(n).holds(most, is_written=n is to) for n in pointers):
            return True
        self.largest_probe = max(self.largest_probe, 1)
        return False

    def _as_index(self, node: Tree, predicate: str) -> Wrapper | None:
        outer = node.outer
        is_offset = outer.operator == "+" and outer.is_pointer and node.type in _INTEGERS
        if (outer.index is node or is_offset) and self.secrecy.is_secret(node):
            return "(long)((unsigned long)(", f") & ({predicate}))"
        place = _accessed(outer) if outer.index is node else None
        if not place or self.is_probed(place) or self.validity.of_place(outer).size:
            return None
        length = _length(outer)
        if isinstance(length, int) and is_within(node, length):
            return None
        return f"seqct_within({predicate}, (long)(", f"), {length})"

    def _as_length(self, node: Tree, predicate: str) -> Wrapper | None:
        array = node.outer
        if array.kind != Kind.VAR_DECL or array.type != TypeKind.VARIABLEARRAY:
            return None
        element = array.cursor.type.get_canonical().element_type.get_size()
        if element <= 0 or len(array.children) != 1:
            self.code.refuse(array, "under a secret branch, only an array's first length may vary")
        return f"1 + seqct_within({predicate}, (long)(", f") - 1, {_LARGEST_ARRAY // element})"

    def _as_divisor(self, node: Tree, predicate: str) -> Wrapper | None:
        """A dummy arm divides by one where the division could trap."""
        outer = node.outer
        if outer.operator not in DIVISIONS or node is not outer.children[1]:
            return None
        if outer.type == TypeKind.VECTOR:
            self.code.refuse(outer, "a division of vectors under a secret branch could trap")
        if node.type not in _INTEGERS or constant(node.cursor) not in (None, 0, -1):
            return None
        real, used = self._name("real"), self._name("used")
        keep = f"{used} = 1; seqct_memcpy({predicate}, &{used}, &{real}, sizeof {used});"
        if not self.secrecy.is_secret(node):
            overflows = node.type not in _NEVER_NEGATIVE
            keep = f"if (!{real}{f' || !~{real}' * overflows}) {{ {keep} }}"
        closing = f"); __auto_type {used} = {real}; {keep} {used}; }})"
        return f"__extension__({{ __auto_type {real} = +(", closing

    def _as_operand(self, node: Tree) -> Wrapper | None:
        """A compiler may assume that a signed sum fits, and that a shift is within the width."""
        outer = node.outer
        if node.type not in _INTEGERS or outer.type not in _INTEGERS:
            return None
        is_last = node is outer.children[-1]
        if is_last and outer.operator in ("<<", ">>", "<<=", ">>="):
            width = 8 * max(outer.size, INT_BYTES)
            return None if is_within(node, width) else ("((", f") & {width - 1})")
        if is_last and outer.operator in ("+=", "-=", "*=") and outer.type != TypeKind.BOOL:
            widest = max(outer, node, key=lambda each: each.size)
            is_signed = widest.size < INT_BYTES or widest.type in _SIGNED_NAMES
            is_step = outer.outer.kind == Kind.FOR_STMT and outer is outer.outer.children[2]
            if is_signed and not is_step:
                return f"(unsigned {_SIGNED_NAMES.get(widest.type, 'int')})(", ")"
        if _may_overflow(outer):
            return f"(unsigned {_SIGNED_NAMES[outer.type]})(", ")"
        return None

    def _as_sum(self, node: Tree) -> Wrapper | None:
        return (f"(({_SIGNED_NAMES[node.type]})(", "))") if _may_overflow(node) else None

    def _as_place(self, node: Tree, predicate: str) -> Wrapper | None:
        place = _accessed(node)
        if not place or not self.is_probed(place) or node is not self._probed_part(place):
            return None
        if place.is_volatile:
            self.code.refuse(place, "a volatile load under a secret branch cannot be undone")
        opening, closing = self._probe(place, node.size, predicate)
        return f"(*{opening}&", f"{closing})"

    def _as_pointer(self, node: Tree, predicate: str) -> Wrapper | None:
        first = node.outer
        place = _accessed(first) if first.pointer is node else None
        if not place or not self.is_probed(place) or self._probed_part(place):
            return None
        if self.secrecy.is_secret(node):  # It is a sum, whose secret part is zero in a dummy.
            return None
        return self._probe(place, node.stride, predicate)

    def _probed_part(self, place: Tree) -> Tree | None:
        """The least part around it whose address can be taken, and is public."""
        secret = [n for n in _parts(place) if n.index and self.secrecy.is_secret(n.index)]
        if (pointer := _parts(place)[-1].pointer) and self.secrecy.is_secret(pointer):
            return None
        if secret:
            return secret[-1].container
        is_element = place.container and place.container.type == TypeKind.VECTOR
        return place.container if place.is_bitfield or is_element else place

    def _probe(self, place: Tree, size: int, predicate: str) -> Wrapper:
        if size <= 0:
            self.code.refuse(
                place, "this has no fixed size, so a dummy arm cannot test its address"
            )
        self.largest_probe = max(self.largest_probe, size)
        name = self._name("address")
        arguments = f"{name}, {size}, __alignof__(*{name}), {int(place.is_stored_to)}"
        return (
            f"__extension__({{ __auto_type {name} = (",
            f"); (__typeof__({name}))seqct_or_nowhere({predicate}, {arguments}); }})",
        )

    def _name(self, role: str) -> str:
        return f"seqct_{role}{next(self._numbers)}"


def may_not_end(loop: Tree) -> bool:
    most = turns(loop)
    return most is None or most > MOST_TURNS


def _parts(place: Tree) -> list[Tree]:
    """It, and each thing that it is a part of."""
    return [place, *_parts(place.container)] if place.container else [place]


def _accessed(part: Tree) -> Tree | None:
    """What is loaded or stored, if `part` is that or holds it."""
    if not (part.container or part.pointer or part.kind == Kind.DECL_REF_EXPR):
        return None
    while part.outer.container is part:
        part = part.outer
    is_address = part.is_array or part.outer.operator == "&x" or part.type == TypeKind.VOID
    is_name = part.kind == Kind.DECL_REF_EXPR and not part.variable
    return None if is_address or is_name else part


def _length(element: Tree) -> int | str:
    """Of the array that it is in. Zero if that is not known."""
    array = element.container
    if array and array.type == TypeKind.VARIABLEARRAY and array.variable and element.size > 0:
        return f"sizeof {array.variable.name} / {element.size}"
    return max(array.size, 0) // element.size if array and element.size > 0 else 0


def _may_overflow(node: Tree) -> bool:
    return (
        node.operator in _OVERFLOWS
        and node.type in _SIGNED_NAMES
        and all(each.type in _INTEGERS for each in node.children)
        and constant(node.cursor) is None
        and not bounds(node, by_type=True)
    )
