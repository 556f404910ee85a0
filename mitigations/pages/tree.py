"""A C function as a plain tree, which is far quicker to revisit than clang's."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from seqct.mitigations.tables.syntax import Cursor, Kind, TypeKind, kind

ARRAYS = (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY, TypeKind.VARIABLEARRAY)
VARIABLES = (Kind.VAR_DECL, Kind.PARM_DECL)
LOOPS = (Kind.FOR_STMT, Kind.WHILE_STMT, Kind.DO_STMT)
GOTOS = (Kind.GOTO_STMT, Kind.INDIRECT_GOTO_STMT)
JUMPS = (Kind.RETURN_STMT, Kind.BREAK_STMT, Kind.CONTINUE_STMT, *GOTOS)
CASES = (Kind.CASE_STMT, Kind.DEFAULT_STMT)
STEPS = ("x++", "x--", "++x", "--x")
DIVISIONS = ("/", "%", "/=", "%=")
_TARGETS = {
    **dict.fromkeys((Kind.RETURN_STMT, Kind.LABEL_STMT, *GOTOS), (Kind.FUNCTION_DECL,)),
    **dict.fromkeys(CASES, (Kind.SWITCH_STMT,)),
    Kind.BREAK_STMT: (*LOOPS, Kind.SWITCH_STMT),
    Kind.CONTINUE_STMT: LOOPS,
}


@dataclass(eq=False, repr=False)
class Variable:
    cursor: Cursor
    name: str
    born: int | None  # Where in its function it comes to life. None if it is static.
    uses: list["Tree"] = field(default_factory=list)
    declaration: "Tree | None" = None

    @property
    def is_parameter(self) -> bool:
        return bool(kind(self.cursor) == Kind.PARM_DECL)

    @property
    def is_constant(self) -> bool:
        """Whether it is static and read-only."""
        return self.born is None and self.cursor.type.get_canonical().is_const_qualified()

    @property
    def is_private(self) -> bool:
        """Whether it can only be reached by its name."""
        return self.born is not None and all(each.outer.operator != "&x" for each in self.uses)

    def stores(self) -> list["Tree"]:
        """Assignments to it, and assembly that may be one."""
        return [
            each.outer
            for each in self.uses
            if each.outer.kind == Kind.ASM_STMT or each.is_stored_to
        ]


@dataclass(eq=False, repr=False)
class Tree:
    """Parentheses and implicit conversions are left out, but `span` includes them."""

    cursor: Cursor
    kind: Any
    type: Any  # The kind of its type before any conversion.
    span: range
    children: list["Tree"]
    operator: str = ""  # A unary one is written with its operand, as in "&x".
    variable: Variable | None = None  # The one that it declares or names.
    callee: str | None = None  # The function that it calls by name.
    parent: "Tree | None" = None

    def walk(self) -> Iterator["Tree"]:
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)

    def ancestors(self) -> Iterator["Tree"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def __contains__(self, node: "Tree") -> bool:
        return node is self or self in node.ancestors()

    @property
    def outer(self) -> "Tree":
        """Its parent, or itself at the top."""
        return self.parent or self

    @property
    def function(self) -> "Tree":
        return [self, *self.ancestors()][-1]

    @property
    def line(self) -> int:
        return int(self.cursor.location.line)

    @property
    def is_store(self) -> bool:
        return self.operator in ("=", *STEPS) or self.kind == Kind.COMPOUND_ASSIGNMENT_OPERATOR

    @property
    def is_stored_to(self) -> bool:
        return self.outer.is_store and self.outer.children[0] is self

    @property
    def declaration(self) -> Cursor:
        """Of the variable or member that it names."""
        if self.kind == Kind.MEMBER_REF_EXPR:
            return self.cursor.referenced
        return self.variable.cursor if self.variable else None

    @property
    def parameters(self) -> list[Variable]:
        return [n.variable for n in self.children if n.variable and n.kind == Kind.PARM_DECL]

    @property
    def result_type(self) -> str:
        """Of a function, in C, or nothing for `void`. The comma drops `const`."""
        result = self.cursor.result_type
        if result.get_canonical().kind == TypeKind.VOID:
            return ""
        return f"__typeof__(((void)0, *(__typeof__({result.spelling}) *)0))"

    @property
    def condition(self) -> "Tree | None":
        """What decides which of its other children run. Every clause of a `for` is a child."""
        if self.kind in (Kind.FOR_STMT, Kind.DO_STMT):
            return self.children[1]
        chooses = (Kind.IF_STMT, Kind.WHILE_STMT, Kind.SWITCH_STMT, Kind.CONDITIONAL_OPERATOR)
        is_choice = self.kind in chooses or self.operator in ("&&", "||", "?:")
        return self.children[0] if is_choice else None

    @property
    def body(self) -> "Tree":
        """Of a function, loop or switch."""
        return self.children[0 if self.kind == Kind.DO_STMT else -1]

    @property
    def target(self) -> "Tree | None":
        """The loop, switch or function that a jump or a label belongs to."""
        kinds = _TARGETS.get(self.kind)
        return (
            next((each for each in self.ancestors() if each.kind in kinds), None) if kinds else None
        )

    @cached_property
    def is_entered(self) -> bool:
        """Whether a jump from outside may land within it."""
        labels = (each for each in self.walk() if each.kind in (Kind.LABEL_STMT, *CASES))
        return any(not each.target or each.target not in self for each in labels)

    @property
    def base(self) -> "Tree | None":
        """The array or structure that it is a part of, unless a pointer leads there."""
        if self.kind in (Kind.MEMBER_REF_EXPR, Kind.ARRAY_SUBSCRIPT_EXPR) and self.children:
            base = self.children[0]
            if base.is_array or base.type == TypeKind.RECORD:
                return base
        return None

    @property
    def container(self) -> "Tree | None":
        """As `base`, but also for a vector, and for `index[array]`."""
        if self.kind == Kind.ARRAY_SUBSCRIPT_EXPR:
            return next((n for n in self.children if n.is_array or n.type == TypeKind.VECTOR), None)
        return self.base if self.base and not self.base.is_array else None

    @property
    def pointer(self) -> "Tree | None":
        """The one that it follows."""
        follows = self.kind in (Kind.MEMBER_REF_EXPR, Kind.ARRAY_SUBSCRIPT_EXPR)
        if self.container or not (follows or self.operator == "*x"):
            return None
        return next((each for each in self.children if each.is_pointer or each.is_array), None)

    @property
    def index(self) -> "Tree | None":
        if self.kind != Kind.ARRAY_SUBSCRIPT_EXPR:
            return None
        return next(each for each in self.children if each not in (self.container, self.pointer))

    @property
    def is_volatile(self) -> bool:
        return bool(self.cursor.type.get_canonical().is_volatile_qualified())

    @property
    def is_bitfield(self) -> bool:
        return self.kind == Kind.MEMBER_REF_EXPR and bool(self.cursor.referenced.is_bitfield())

    @property
    def stride(self) -> int:
        """The size of what it points to, or is an array of."""
        type_ = self.cursor.type.get_canonical()
        target = type_.get_pointee() if type_.kind == TypeKind.POINTER else type_.element_type
        return 1 if kind(target) == TypeKind.VOID else int(target.get_size())

    @property
    def root(self) -> Variable | None:
        """The variable that it is, or is a part of."""
        return self.base.root if self.base else self.variable

    @property
    def is_pointer(self) -> bool:
        return bool(self.type == TypeKind.POINTER)

    @property
    def is_array(self) -> bool:
        return self.type in ARRAYS

    @property
    def size(self) -> int:
        """In bytes. Negative if it is not a constant."""
        return 8 if self.is_pointer else int(self.cursor.type.get_size())

    def declares(self, variable: Variable) -> bool:
        """Whether `variable` lives only while this runs."""
        return variable.born is not None and variable.born in self.span


def is_named(declaration: Cursor, names: Collection[str]) -> str | None:
    """The one of `names` that matches it, as NAME or FUNCTION:NAME."""
    name = declaration.spelling
    if not any(each.endswith(name) for each in names):
        return None
    qualified = f"{declaration.semantic_parent.spelling}:{name}"
    return next((each for each in (qualified, name) if each in names), None)
