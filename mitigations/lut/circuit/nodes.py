"""clang's cursors and types, remembered, since an unrolled loop visits each many times."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from seqct.mitigations.tables.syntax import (
    SIGNED,
    UNSIGNED,
    Cursor,
    Kind,
    TypeKind,
    constant,
    initialiser,
    kind,
    operator,
)

POINTER_BYTES = 8
_ARRAYS = (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY, TypeKind.VARIABLEARRAY)
_SIGNED = (*SIGNED, TypeKind.INT128)
_INTEGERS = (*_SIGNED, *UNSIGNED, TypeKind.UINT128)


class UnsupportedError(Exception):
    """Says why. The innermost construct that is being run gives the line."""


@dataclass(frozen=True)
class Member:
    name: str
    offset: int
    type: "Type"


class Type:
    def __init__(self, clang_type: Any) -> None:
        self._type = clang_type.get_canonical()
        if kind(self._type) == TypeKind.ENUM:
            self._type = self._type.get_declaration().enum_type.get_canonical()
        what = kind(self._type)
        self.is_integer, self.is_signed = what in _INTEGERS, what in _SIGNED
        self.is_bool, self.is_void = what == TypeKind.BOOL, what == TypeKind.VOID
        self.is_array, self.is_record = what in _ARRAYS, what == TypeKind.RECORD
        self.is_pointer = what == TypeKind.POINTER
        self.is_volatile = bool(self._type.is_volatile_qualified())
        self.is_union = self.is_record and kind(self._type.get_declaration()) == Kind.UNION_DECL

    @cached_property
    def size(self) -> int:
        is_known = self.is_integer or self.is_array or self.is_record or self.is_pointer
        if not is_known or self._type.get_size() < 0:
            raise UnsupportedError(f"a circuit cannot hold the type '{self._type.spelling}'")
        return int(self._type.get_size())

    @cached_property
    def target(self) -> "Type":
        """What it points to, or is an array of."""
        return Type(self._type.element_type if self.is_array else self._type.get_pointee())

    @cached_property
    def members(self) -> list[Member]:
        fields = list(self._type.get_fields())
        if any(each.is_bitfield() or not each.spelling.isidentifier() for each in fields):
            raise UnsupportedError("a circuit cannot hold bit-fields or anonymous members")
        return [Member(n.spelling, n.get_field_offsetof() // 8, Type(n.type)) for n in fields]

    @property
    def parts(self) -> list[Member]:
        """What an initialiser gives values to, in order."""
        if self.is_array:
            return [Member("", at, self.target) for at in range(0, self.size, self.target.size)]
        return self.members[:1] if self.is_union else self.members

    @property
    def is_data(self) -> bool:
        """Whether it is made of integers alone."""
        if self.is_record:
            return all(each.type.is_data for each in self.members)
        return self.target.is_data if self.is_array else self.is_integer


class Node:
    def __init__(self, cursor: Cursor) -> None:
        self.cursor, self.kind = cursor, kind(cursor)

    @cached_property
    def children(self) -> list["Node"]:
        below = map(Node, self.cursor.get_children())
        return [
            each
            for each in below
            if each.kind is None
            or each.kind.is_expression()
            or each.kind.is_statement()
            or each.kind in (Kind.VAR_DECL, Kind.PARM_DECL)
        ]

    @cached_property
    def type(self) -> Type:
        return Type(self.cursor.type)

    @cached_property
    def operator(self) -> str:
        return operator(self.cursor)

    @cached_property
    def constant(self) -> int | None:
        return constant(self.cursor)

    @cached_property
    def string(self) -> bytes:
        """Of a literal, which clang spells in ASCII with C's escapes."""
        if self.type.target.size != 1:
            raise UnsupportedError("a circuit cannot hold a wide string")
        quoted = self.name[self.name.index('"') + 1 : -1]
        return quoted.encode().decode("unicode_escape").encode("latin-1") + b"\0"

    @cached_property
    def declaration(self) -> "Node":
        """Of what it names."""
        return Node(self.cursor.referenced)

    @cached_property
    def name(self) -> str:
        return str(self.cursor.spelling)

    @cached_property
    def key(self) -> tuple[str, int]:
        """Equal for all declarations of one thing."""
        return self.name, self.cursor.canonical.hash

    @cached_property
    def is_implicit(self) -> bool:
        """Whether it is a conversion that the source does not spell."""
        below = self.children if self.kind == Kind.UNEXPOSED_EXPR else []
        return len(below) == 1 and below[0].cursor.extent == self.cursor.extent

    @property
    def is_constant(self) -> bool:
        return bool(self.cursor.type.get_canonical().is_const_qualified())

    @cached_property
    def initialiser(self) -> "Node | None":
        found = initialiser(self.cursor)
        return Node(found) if found else None

    @property
    def bare(self) -> "Node":
        """Without parentheses and implicit conversions."""
        return self.children[0].bare if self.is_implicit or self.kind == Kind.PAREN_EXPR else self
