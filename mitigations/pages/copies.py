"""Copies of functions, which go beside the originals and keep their line numbers."""

from collections.abc import Iterable, Sequence

from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.tree import Tree
from seqct.mitigations.tables.compiler import Edit, splice
from seqct.mitigations.tables.syntax import TypeKind, span


def header(code: Code, function: Tree, name: str, *first: str) -> str:
    """Of a copy, whose parameters follow those in `first`."""
    cursor = function.cursor
    if not code.syntax.is_here(cursor):
        code.refuse(function, "this runs under a secret branch: move it out of its header")
    if cursor.type.kind == TypeKind.FUNCTIONPROTO and cursor.type.is_function_variadic():
        code.refuse(function, "a variadic function cannot run under a secret branch")
    parameters, end = list(first), 0
    for each in cursor.get_arguments():
        is_shared = span(each).start < end  # Before C89, `int a, b;` declared two.
        typed = f"__typeof__({each.type.spelling}) {each.spelling}"
        parameters.append(typed if is_shared else code.syntax.one_line(span(each)))
        end = span(each).stop
    listed = ", ".join(parameters) or "void"
    return f"static __typeof__({cursor.result_type.spelling}) {name}({listed})"


def ahead_of(function: Tree, declarations: Iterable[str]) -> Edit:
    text = "".join(f"{each}; " for each in dict.fromkeys(declarations))
    return range(function.span.start, function.span.start), text.encode()


def copy(
    code: Code, function: Tree, head: str, edits: Sequence[Edit], unused: Sequence[str]
) -> Edit:
    """`unused` are names that the compiler must not warn of."""
    body = function.body.span
    named = "".join(f" (void){each};" for each in unused).encode()
    text = splice(code.text, [(range(body.start + 1, body.start + 1), named), *edits], body)
    lines = [b"", b"#line %d" % function.body.line, head.encode() + b" " + text]
    return range(body.stop, body.stop), (b"\r\n" if b"\r\n" in code.text else b"\n").join(lines)
