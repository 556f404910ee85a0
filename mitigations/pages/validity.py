"""Which memory is there whatever the secrets are, and whichever tests have failed."""

import functools
from dataclasses import dataclass

from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.integers import bounds
from seqct.mitigations.pages.origins import Origins
from seqct.mitigations.pages.tree import Tree, Variable
from seqct.mitigations.tables.syntax import Kind, attributes


@dataclass(frozen=True)
class Room:
    """What is known to lie from an address onwards."""

    size: int = 0
    is_writable: bool = False

    def holds(self, size: int, *, is_written: bool) -> bool:
        return 0 < size <= self.size and (self.is_writable or not is_written)

    def after(self, distance: int | None) -> "Room":
        return Room() if distance is None else Room(max(self.size - distance, 0), self.is_writable)


class Validity:
    def __init__(self, code: Code) -> None:
        self._origins = Origins(code, ())
        self._rooms: dict[Variable, Room] = {}

    def of_place(self, place: Tree) -> Room:
        if whole := place.container:
            room = self.of_place(whole)
            if index := place.index:
                return room.after(_distance(index, place.size))
            return self._of_member(place, room, whole.size)
        if pointer := place.pointer:
            room = self.of_pointer(pointer)
            if place.kind == Kind.MEMBER_REF_EXPR:
                return self._of_member(place, room, pointer.stride)
            return room.after(_distance(place.index, place.size) if place.index else 0)
        if place.variable and "weak" in attributes(place.variable.cursor):
            return Room()
        is_constant = place.cursor.type.get_canonical().is_const_qualified()
        return Room(max(place.size, 0), not is_constant and place.kind != Kind.STRING_LITERAL)

    def of_pointer(self, pointer: Tree) -> Room:
        if pointer.is_array:
            return self.of_place(pointer)
        if not pointer.is_pointer:
            return Room()
        if pointer.operator == "&x":
            return self.of_place(pointer.children[0])
        if pointer.kind == Kind.CSTYLE_CAST_EXPR:
            return self.of_pointer(pointer.children[-1])
        if pointer.operator == "+":
            base, index = sorted(pointer.children, key=lambda n: not (n.is_pointer or n.is_array))
            return self.of_pointer(base).after(_distance(index, base.stride))
        return self._of_variable(pointer.variable) if pointer.variable else Room()

    def _of_member(self, member: Tree, room: Room, whole: int) -> Room:
        is_known = 0 < whole <= room.size and member.size > 0
        is_constant = member.cursor.type.get_canonical().is_const_qualified()
        return Room(member.size, room.is_writable and not is_constant) if is_known else Room()

    def _of_variable(self, variable: Variable) -> Room:
        if variable not in self._rooms:
            self._rooms[variable] = Room()  # For a pointer that depends on itself.
            values = None if variable.stores() else self._origins.values(variable)
            rooms = [self.of_pointer(each) for each in values or ()] or [Room()]
            self._rooms[variable] = functools.reduce(_least, rooms)
        return self._rooms[variable]


def is_within(index: Tree, length: int) -> bool:
    limits = bounds(index, by_type=True)
    return bool(limits and limits[1] < length)


def _distance(index: Tree, stride: int) -> int | None:
    limits = bounds(index, by_type=True)
    return limits[1] * stride if limits and stride > 0 else None


def _least(one: Room, two: Room) -> Room:
    return Room(min(one.size, two.size), one.is_writable and two.is_writable)
