"""The constructs that keep their meaning when they are copied, staged, or run as a dummy.

Whatever is not listed here is refused.
"""

import re

from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.tree import ARRAYS, CASES, JUMPS, LOOPS, VARIABLES, Tree
from seqct.mitigations.tables.syntax import (
    SIGNED,
    UNSIGNED,
    Cursor,
    Kind,
    TypeKind,
    attributes,
    constant,
    kind,
)

_STATEMENTS = {
    *(*LOOPS, *JUMPS, *CASES, *VARIABLES, Kind.FUNCTION_DECL),
    *(Kind.COMPOUND_STMT, Kind.DECL_STMT, Kind.NULL_STMT, Kind.IF_STMT, Kind.SWITCH_STMT),
    *(Kind.LABEL_STMT, Kind.UNEXPOSED_STMT, Kind.ASM_STMT),
} - {Kind.INDIRECT_GOTO_STMT}
_EXPRESSIONS = {
    *(Kind.INTEGER_LITERAL, Kind.CHARACTER_LITERAL, Kind.FLOATING_LITERAL, Kind.STRING_LITERAL),
    *(Kind.UNARY_OPERATOR, Kind.BINARY_OPERATOR, Kind.COMPOUND_ASSIGNMENT_OPERATOR),
    *(Kind.CONDITIONAL_OPERATOR, Kind.CSTYLE_CAST_EXPR, Kind.CALL_EXPR, Kind.CXX_UNARY_EXPR),
    *(Kind.DECL_REF_EXPR, Kind.MEMBER_REF_EXPR, Kind.ARRAY_SUBSCRIPT_EXPR, Kind.StmtExpr),
    *(Kind.INIT_LIST_EXPR, Kind.COMPOUND_LITERAL_EXPR, Kind.GENERIC_SELECTION_EXPR),
}
_TYPES = {
    *(*SIGNED, *UNSIGNED, TypeKind.INT128, TypeKind.UINT128, TypeKind.ENUM, TypeKind.VOID),
    *(TypeKind.FLOAT, TypeKind.DOUBLE, TypeKind.LONGDOUBLE, TypeKind.VECTOR, TypeKind.RECORD),
    *(*ARRAYS, TypeKind.POINTER),
}
_VARIABLE_ATTRIBUTES = {"aligned", "unused", "used", "vector_size", "may_alias", "mode", "section"}
_VARIABLE_ATTRIBUTES |= {"deprecated", "nonnull", "packed", "uninitialized", "visibility"}
# The linker may replace a weak function, and the others have a calling convention of their own.
_UNCOPIED = {"weak", "naked", "interrupt", "returns_twice", "ifunc"}
_OWN_NAME = re.compile(rb"\b__(func|FUNCTION|PRETTY_FUNCTION)__\b")
_PLAIN_BUILTIN = re.compile(rb"__builtin_(choose_expr|shufflevector|convertvector)\b")
_SIZE_OF_VARIABLE = re.compile(rb"[\s(]*sizeof[\s(*]+\w+[\s)]*")


def refuse_unlisted(code: Code, node: Tree, *, is_copied: bool) -> None:
    if reason := objection(code, node, is_copied=is_copied):
        code.refuse(node, reason)


def objection(code: Code, node: Tree, *, is_copied: bool) -> str:
    """Why `node` is not accepted, or nothing. `is_copied` if it moves to another function."""
    if node.kind in (Kind.CXX_UNARY_EXPR, Kind.STRING_LITERAL):
        return _of_size_or_string(code, node, is_copied)
    if node.kind == Kind.FUNCTION_DECL and (found := attributes(node.cursor) & _UNCOPIED):
        return f"a function with the attribute '{min(found)}' cannot be copied"
    if node.kind in VARIABLES and (found := attributes(node.cursor) - _VARIABLE_ATTRIBUTES):
        return f"the attribute '{min(found)}' is not known to be safe under a secret branch"
    if node.kind == Kind.DECL_STMT and any(map(_is_sized_typedef, node.cursor.get_children())):
        return "the length of this type must be a constant"
    if node.kind in JUMPS and _leaves_an_expression(node):
        return "this jumps out of an expression"
    if node.kind not in _STATEMENTS | _EXPRESSIONS and not _is_plain(code, node):
        return "this construct is not known to be safe under a secret branch"
    is_value = node.kind not in _STATEMENTS or node.variable
    is_callee = node.outer.callee and node is node.outer.children[0]
    is_function = node.kind == Kind.DECL_REF_EXPR and not node.variable
    if is_value and node.type not in _TYPES and not (is_callee or is_function):
        return f"the type '{node.cursor.type.spelling}' is not known to be safe here"
    return ""


def _of_size_or_string(code: Code, node: Tree, is_copied: bool) -> str:
    text = code.spelling(node)
    is_name = node.kind == Kind.CXX_UNARY_EXPR or b'"' not in text
    if is_copied and is_name and _OWN_NAME.search(text):
        return "this code is copied, so it cannot use its function's name"
    is_open = node.kind == Kind.CXX_UNARY_EXPR and constant(node.cursor) is None
    if is_open and not _SIZE_OF_VARIABLE.fullmatch(text):
        return "this size must be a constant, or that of a variable"
    return ""


def _is_plain(code: Code, node: Tree) -> bool:
    """Among the expressions that clang does not name, such as atomics and `va_arg`."""
    is_designator = node.outer.kind == Kind.INIT_LIST_EXPR and node.type == TypeKind.VOID
    return node.kind == Kind.UNEXPOSED_EXPR and bool(
        is_designator
        or node.operator == "?:"
        or _PLAIN_BUILTIN.match(code.spelling(node).lstrip(b"( "))
        or constant(node.cursor) is not None
    )


def _is_sized_typedef(cursor: Cursor) -> bool:
    is_typedef = kind(cursor) == Kind.TYPEDEF_DECL
    return bool(is_typedef and kind(cursor.type.get_canonical()) == TypeKind.VARIABLEARRAY)


def _leaves_an_expression(jump: Tree) -> bool:
    expression = next((each for each in jump.ancestors() if each.kind == Kind.StmtExpr), None)
    return bool(expression and jump.target and jump.target not in expression)
