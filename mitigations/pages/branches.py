"""Removes secret branches from a file's page sequence, by grouping or by if-conversion."""

from collections.abc import Sequence
from dataclasses import dataclass

from seqct.mitigations.pages import templates
from seqct.mitigations.pages.conversion import PREDICATE, Conversion, is_pure_builtin, twin
from seqct.mitigations.pages.grouping import SECTION, group_of, grouped
from seqct.mitigations.pages.secrecy import Secrecy
from seqct.mitigations.pages.tables import PAGE
from seqct.mitigations.pages.tree import Code, Tree
from seqct.mitigations.tables.compiler import splice
from seqct.mitigations.tables.syntax import Kind, TypeKind

Edit = tuple[range, bytes]
_OBLIVIOUS = ("memcpy", "memmove", "memset")  # Given addresses and sizes that are public.
_WIDE = (TypeKind.INT128, TypeKind.UINT128)


@dataclass(frozen=True)
class HardenedBranch:
    function: str
    line: int
    method: str  # "if-conversion" or "grouping".

    def __str__(self) -> str:
        return f"Secret branch in {self.function}, line {self.line}: {self.method}"


def functions_to_rewrite(code: Code, secrecy: Secrecy) -> set[Tree]:
    """Those with a secret branch, and whatever they call."""
    return code.reached_from(f for f in code.functions.values() if _secret_branches(f, secrecy))


def unexamined_callees(code: Code, secrecy: Secrecy, readers: frozenset[str]) -> list[str]:
    """Functions of other files that are handed secrets."""
    names = set()
    for node in (node for function in code.functions.values() for node in function.walk()):
        if (
            node.operator in ("/", "%", "/=", "%=")
            and node.type in _WIDE
            and secrecy.is_secret(node)
        ):
            names.add("the compiler's 128-bit division")
        name = node.callee or "functions called through pointers"
        is_known = (
            name in code.functions or name in (*readers, *_OBLIVIOUS) or is_pure_builtin(name)
        )
        if node.kind == Kind.CALL_EXPR and not is_known:
            tests = (secrecy.is_secret, secrecy.points_to_secret)
            if any(test(each) for each in node.children[1:] for test in tests):
                names.add(name)
    return sorted(names)


class Branches:
    """`prelude` goes ahead of `text`. Macros must already be expanded in what is rewritten."""

    def __init__(
        self, code: Code, secrecy: Secrecy, readers: frozenset[str], optimise: bool
    ) -> None:
        self._code, self._secrecy, self._readers = code, secrecy, readers
        self._edits: list[Edit] = []
        self._copies: set[str] = set()
        self.results: list[HardenedBranch] = []
        for name, function in code.functions.items():
            branches = _secret_branches(function, secrecy)
            if branches and not code.syntax.is_here(function.cursor):
                code.refuse(
                    branches[0], "this secret branch is in a header, which is not rewritten"
                )
            if group := branches and optimise and group_of(code, name):
                self._group(function, group)
            else:
                self._edits += self._convert(function, is_twin=False)
            method = "grouping" if group else "if-conversion"
            self.results += [HardenedBranch(name, b.cursor.location.line, method) for b in branches]
        methods = {each.method for each in self.results}
        self.text = splice(code.text, self._edits)
        self.prelude = templates.render(
            "code.c.j2",
            converts="if-conversion" in methods,
            groups="grouping" in methods,
            section=SECTION,
            page_size=PAGE,
        )

    def _convert(self, function: Tree, *, is_twin: bool) -> list[Edit]:
        conversion = Conversion(self._code, self._secrecy, self._readers, function, is_twin)
        prototypes = []
        for name in dict.fromkeys(conversion.callees):
            callee = self._code.functions[name]
            header = self._header(callee, twin(name), f"unsigned long {PREDICATE}")
            prototypes.append(header)
            if self._is_new(twin(name)):
                edits = self._convert(callee, is_twin=True)
                self._copy(callee, header, edits, f"(void){PREDICATE}; (void){name};")
        self._declare(function, prototypes)
        return conversion.edits

    def _group(self, function: Tree, group: Sequence[str]) -> None:
        for name in group:
            member = self._code.functions[name]
            if self._is_new(grouped(name)):
                calls = [
                    (each.children[0].span, each.callee) for each in member.walk() if each.callee
                ]
                self._declare(
                    member, [self._grouped_header(each) for each in (name, *(c for _, c in calls))]
                )
                edits = [(where, grouped(callee).encode()) for where, callee in calls]
                self._copy(member, self._grouped_header(name), edits, f"(void){name};")
        parameters = ", ".join(each.spelling for each in function.cursor.get_arguments())
        call = f"{grouped(function.cursor.spelling)}({parameters})"
        # The frame must be a function's own, and must outlive the call.
        staged = f"seqct_staged_{function.cursor.spelling}"
        result = (
            "" if function.cursor.result_type.get_canonical().kind == TypeKind.VOID else "return "
        )
        body = f"{{ SEQCT_STAGE_STACK(); {result}{call}; }} "
        start = range(function.span.start, function.span.start)
        self._edits.append(
            (start, f"__attribute__((noinline)) {self._header(function, staged)} {body}".encode())
        )
        self._edits.append(
            (function.children[-1].span, f"{{ {result}{staged}({parameters}); }}".encode())
        )

    def _grouped_header(self, name: str) -> str:
        return f"SEQCT_GROUPED {self._header(self._code.functions[name], grouped(name))}"

    def _is_new(self, name: str) -> bool:
        is_new = name not in self._copies
        self._copies.add(name)
        return is_new

    def _header(self, function: Tree, name: str, *first: str) -> str:
        cursor = function.cursor
        if not self._code.syntax.is_here(cursor):
            self._code.refuse(
                function, "this runs under a secret branch: move it out of its header"
            )
        if cursor.type.kind == TypeKind.FUNCTIONPROTO and cursor.type.is_function_variadic():
            self._code.refuse(function, "a variadic function cannot run under a secret branch")
        extents = (each.extent for each in cursor.get_arguments())
        written = (self._code.text[each.start.offset : each.end.offset] for each in extents)
        parameters = [
            *first,
            *(" ".join(each.decode(errors="replace").split()) for each in written),
        ]
        listed = ", ".join(parameters) or "void"
        return f"static __typeof__({cursor.result_type.spelling}) {name}({listed})"

    def _declare(self, user: Tree, headers: Sequence[str]) -> None:
        text = "".join(f"{each}; " for each in dict.fromkeys(headers))
        if text:
            self._edits.append((range(user.span.start, user.span.start), text.encode()))

    def _copy(self, function: Tree, header: str, edits: list[Edit], first: str) -> None:
        """Puts an edited copy of the body after the function, with the same line numbers."""
        body, text = function.children[-1].span, self._code.text
        moved = [(range(at.start - body.start, at.stop - body.start), new) for at, new in edits]
        copy = splice(text[body.start : body.stop], [(range(1, 1), f" {first}".encode()), *moved])
        newline = b"\r\n" if b"\r\n" in text else b"\n"
        line = b"#line %d" % (text.count(b"\n", 0, body.start) + 1)
        added = newline.join([b"", line, header.encode() + b" " + copy])
        self._edits.append((range(body.stop, body.stop), added))


def _secret_branches(function: Tree, secrecy: Secrecy) -> list[Tree]:
    return [
        each for each in function.walk() if each.condition and secrecy.is_secret(each.condition)
    ]
