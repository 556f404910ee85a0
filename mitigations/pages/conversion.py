"""If-conversion: every arm of a secret branch runs, and only the real one's stores take effect.

Each arm runs under a predicate. A store there reads the old value and writes back one of the two,
and a call goes to a twin of the callee that takes the predicate. So the blocks at each level of the
execution tree are all fetched, in one order, and need no copying to balance them.
"""

from dataclasses import dataclass, field

from seqct.mitigations.pages.secrecy import JUMPS, Secrecy
from seqct.mitigations.pages.tree import LOOPS, Code, Tree
from seqct.mitigations.tables.syntax import Kind, TypeKind

PREDICATE = "seqct_on"
_PREDICATED = {"memcpy": "seqct_memcpy", "memset": "seqct_memset"}
_PURE_BUILTINS = ("bswap", "clz", "ctz", "expect", "parity", "popcount", "rotate")
_DIVISIONS = ("/", "%", "/=", "%=")


def twin(name: str) -> str:
    return f"seqct_predicated_{name}"


@dataclass(frozen=True)
class _Arm:
    predicate: str
    extent: Tree


@dataclass
class Conversion:
    """The edits to one function, or with `is_twin` to its copy that runs under a predicate."""

    code: Code
    secrecy: Secrecy
    readers: frozenset[str]
    function: Tree
    is_twin: bool
    edits: list[tuple[range, bytes]] = field(default_factory=list)
    callees: list[str] = field(default_factory=list)  # Those whose twins it calls.
    branches: list[Tree] = field(default_factory=list)
    _names: int = 0

    def __post_init__(self) -> None:
        self._visit(
            self.function.children[-1], _Arm(PREDICATE, self.function) if self.is_twin else None, ()
        )

    def _visit(self, node: Tree, arm: _Arm | None, loops: tuple[Tree, ...]) -> None:
        """`loops` are the loops and switches around `node` that began inside `arm`."""
        if self.secrecy.has_secret_address(node):
            self.code.refuse(node, "a secret decides this address: name its table with --table")
        if node.condition and self.secrecy.is_secret(node.condition):
            return self._branch(node, arm)
        is_sized = node.kind == Kind.VAR_DECL and node.type == TypeKind.VARIABLEARRAY
        if is_sized and any(map(self.secrecy.is_secret, node.children)):
            self.code.refuse(node, "a secret decides the size of this array")
        if node.kind == Kind.CALL_EXPR:
            self._call(node, arm)
        if node.kind == Kind.INDIRECT_GOTO_STMT and self.secrecy.is_secret(node.children[0]):
            self.code.refuse(node, "a secret decides where this jumps")
        if arm:
            self._refuse_escapes(node, arm, loops)
            if node.is_store and not (
                (root := node.children[0].root) and arm.extent.declares(root)
            ):
                return self._store(node, arm, loops)
        loops += (node,) if node.kind in (*LOOPS, Kind.SWITCH_STMT) else ()
        for child in node.children:
            if arm and node.operator in _DIVISIONS and child is node.children[1]:
                self._divisor(child, arm, loops)
            else:
                self._visit(child, arm, loops)

    def _refuse_escapes(self, node: Tree, arm: _Arm, loops: tuple[Tree, ...]) -> None:
        is_whole = arm.extent is self.function
        stays = {
            Kind.BREAK_STMT: bool(loops),
            Kind.CONTINUE_STMT: any(each.kind in LOOPS for each in loops),
            Kind.CASE_STMT: any(each.kind == Kind.SWITCH_STMT for each in loops),
            Kind.DEFAULT_STMT: any(each.kind == Kind.SWITCH_STMT for each in loops),
        }
        if node.kind in (*JUMPS, *stays, Kind.LABEL_STMT) and not stays.get(node.kind, is_whole):
            self.code.refuse(node, "this leaves or enters a secret branch: set a variable instead")
        if node.kind == Kind.ASM_STMT:
            self.code.refuse(node, "assembly under a secret branch cannot be undone")
        if node.is_store and node.children[0].cursor.type.is_volatile_qualified():
            self.code.refuse(node, "a volatile store under a secret branch cannot be undone")
        is_static = node.kind == Kind.VAR_DECL and not self.function.declares(node.variable)
        if is_static and is_whole and not node.cursor.type.get_canonical().is_const_qualified():
            self.code.refuse(node, "this function is copied, so move its static variable out")
        is_conditional_call = node.callee in self.code.functions and not is_whole
        if is_conditional_call and self.function in self.code.reached_from(
            [self.code.functions[node.callee or ""]]
        ):
            self.code.refuse(node, "a secret decides how deep this recursion goes")

    def _branch(self, node: Tree, arm: _Arm | None) -> None:
        self.branches.append(node)
        if node.kind == Kind.IF_STMT:
            self._if(node, arm)
        elif node.kind == Kind.CONDITIONAL_OPERATOR and node.type != TypeKind.VOID:
            self._choice(node, arm)
        elif node.operator in ("&&", "||"):
            self._logical(node, arm)
        elif node.kind in LOOPS:
            self.code.refuse(
                node, "a secret decides how long this loop runs: give it a fixed bound"
            )
        else:
            self.code.refuse(node, "a secret decides this, so write it with if and else")

    def _if(self, node: Tree, arm: _Arm | None) -> None:
        condition, *arms = node.children
        test, turn = self._name("test"), self._name("turn")
        opening = f"for (unsigned long {test} = seqct_predicate(!!("
        # `if (i < n && secret)` must still not run its arm when i is out of range.
        guarded = condition
        while guarded.operator == "&&" and self.secrecy.is_secret(guarded.children[0]):
            guarded = guarded.children[0]
        operands = [condition]
        if guarded.operator == "&&" and len(arms) == 1 and self._is_bare(condition, guarded):
            self._visit(guarded.children[0], arm, ())
            self._put(self.code.operator(guarded), f") {opening}")
            operands = []
            self._conjuncts(condition, guarded, arm)
        else:
            self._put(range(node.span.start, condition.span.start), opening)
        for each in operands:
            self._refuse_public_operands(each)
            self._visit(each, arm, ())
        # Running the arms as turns of a loop leaves the rest of the statement as it is written.
        closing = f")), {turn} = 0; {turn} < {len(arms)}; ++{turn}, (void){test})"
        self._put(
            range(condition.span.stop, arms[0].span.start),
            closing + f" if (!{turn}) " * (len(arms) - 1),
        )
        for sign, each in zip(("", "~"), arms, strict=False):
            self._visit(each, self._under(arm, sign + test, each), ())

    def _is_bare(self, condition: Tree, guarded: Tree) -> bool:
        """Whether no parenthesis opens between the start of `condition` and its first operand."""
        return guarded.children[0].span.start == condition.span.start

    def _conjuncts(self, node: Tree, guarded: Tree, arm: _Arm | None) -> None:
        """Converts a chain of && whose first operand, that of `guarded`, has been split off."""
        self._refuse_public_operands(node.children[1])
        if node is guarded:
            return self._visit(node.children[1], arm, ())
        test = self._name("test")
        self._before(
            guarded.children[1], f"__extension__({{ unsigned long {test} = seqct_predicate(!!("
        )
        self._conjuncts(node.children[0], guarded, arm)
        self._second_operand(node, test, arm)

    def _refuse_public_operands(self, node: Tree) -> None:
        if not self.secrecy.is_secret(node):
            self.code.refuse(
                node, "this public test would no longer guard the branch: nest the ifs"
            )
        if node.operator in ("&&", "||", "!"):
            for each in node.children:
                self._refuse_public_operands(each)

    def _logical(self, node: Tree, arm: _Arm | None) -> None:
        test = self._name("test")
        self._before(
            node.children[0], f"__extension__({{ unsigned long {test} = seqct_predicate(!!("
        )
        self._visit(node.children[0], arm, ())
        self._second_operand(node, test, arm)

    def _second_operand(self, node: Tree, test: str, arm: _Arm | None) -> None:
        second, is_and = node.children[1], node.operator == "&&"
        self._put(
            self.code.operator(node),
            f")); (int)(1 & ({test} {node.operator[0]} seqct_predicate(!!(",
        )
        self._visit(second, self._under(arm, test if is_and else f"~{test}", second), ())
        self._after(second, ")))); })")

    def _choice(self, node: Tree, arm: _Arm | None) -> None:
        condition, first, second = node.children
        test, one, two, kept, other = map(self._name, ("test", "one", "two", "kept", "other"))
        self._before(condition, f"__extension__({{ unsigned long {test} = seqct_predicate(!!(")
        self._refuse_public_operands(condition)
        self._visit(condition, arm, ())
        self._put(
            range(condition.span.stop, first.span.start), f")); __auto_type {one} = ((void)0, "
        )
        self._visit(first, self._under(arm, test, first), ())
        self._put(range(first.span.stop, second.span.start), f"); __auto_type {two} = ((void)0, ")
        self._visit(second, self._under(arm, f"~{test}", second), ())
        self._after(
            second,
            f"); __typeof__(1 ? {one} : {two}) {other} = {one}, {kept} = {two}; "
            f"seqct_memcpy({test}, &{kept}, &{other}, sizeof {kept}); {kept}; }})",
        )

    def _store(self, node: Tree, arm: _Arm, loops: tuple[Tree, ...]) -> None:
        target = node.children[0]
        place, new, operand = map(self._name, ("place", "new", "operand"))
        opening = f"__extension__({{ __auto_type {place} = &("
        keep = f"seqct_memcpy({arm.predicate}, {place}, &{new}, sizeof {new});"
        if len(node.children) == 1:
            extent = node.cursor.extent
            self._put(range(extent.start.offset, target.span.start), opening)
            self._visit(target, arm, loops)
            stepped = node.operator.replace("x", new)
            step = f"__auto_type {new} = *{place}; __auto_type {operand} = {stepped};"
            self._put(
                range(target.span.stop, extent.end.offset), f"); {step} {keep} {operand}; }})"
            )
            return
        source, token = node.children[1], self.code.operator(node)
        self._before(target, opening)
        self._visit(target, arm, loops)
        if node.operator == "=":
            self._put(token, f"); __typeof__(*{place}) {new} = (")
            update = ""
        else:
            self._put(token, f"); __auto_type {operand} = +(")
            operator = self.code.text[token.start : token.stop].decode()
            update = f"__auto_type {new} = *{place}; {new} {operator} {operand}; "
        (self._divisor if node.operator in _DIVISIONS else self._visit)(source, arm, loops)
        self._after(source, f"); {update}{keep} {new}; }})")

    def _divisor(self, node: Tree, arm: _Arm, loops: tuple[Tree, ...]) -> None:
        """A dummy arm divides by one, since the branch may be what rules out zero."""
        if not self.secrecy.is_secret(node):
            return self._visit(node, arm, loops)
        real, used = self._name("real"), self._name("used")
        self._before(node, f"__extension__({{ __auto_type {real} = +(")
        self._visit(node, arm, loops)
        keep = f"seqct_memcpy({arm.predicate}, &{used}, &{real}, sizeof {used});"
        self._after(node, f"); __typeof__({real}) {used} = 1; {keep} {used}; }})")

    def _call(self, node: Tree, arm: _Arm | None) -> None:
        name, (callee, *arguments) = node.callee, node.children
        if not name and (arm or self.secrecy.is_secret(callee)):
            self.code.refuse(node, "a secret decides whether or where this pointer is called")
        if name not in self.code.functions and name not in self.readers:
            pointers = [each for each in arguments if each.is_pointer]
            sizes = arguments[-1:] if (name or "").startswith("mem") else []
            if any(map(self.secrecy.is_secret, pointers + sizes)):
                self.code.refuse(node, f"a secret decides which memory '{name}' touches")
        if not arm or not name or name in self.readers or is_pure_builtin(name):
            return
        if name in self.code.functions:
            self.callees.append(name)
        elif name not in _PREDICATED:
            self.code.refuse(node, f"'{name}' runs under a secret branch, and is not defined here")
        new = twin(name) if name in self.code.functions else _PREDICATED[name]
        end = arguments[0].span.start if arguments else node.cursor.extent.end.offset - 1
        self._put(
            range(callee.span.start, end), f"{new}({arm.predicate}{', ' if arguments else ''}"
        )

    def _under(self, arm: _Arm | None, test: str, extent: Tree) -> _Arm:
        return _Arm(f"{arm.predicate} & {test}" if arm else test, extent)

    def _name(self, role: str) -> str:
        self._names += 1
        return f"seqct_{role}{self._names}"

    def _put(self, where: range, text: str) -> None:
        self.edits.append((where, text.encode()))

    def _before(self, node: Tree, text: str) -> None:
        self._put(range(node.span.start, node.span.start), f" {text}")

    def _after(self, node: Tree, text: str) -> None:
        self._put(range(node.span.stop, node.span.stop), text)


def is_pure_builtin(name: str) -> bool:
    return name.startswith(tuple(f"__builtin_{each}" for each in _PURE_BUILTINS))
