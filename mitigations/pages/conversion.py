"""If-conversion: every arm of a secret branch runs, and only the real one's stores take effect.

Each arm runs under a predicate. A store there reads the old value and writes back one of the two,
and a call goes to a twin of the callee that takes the predicate. A jump only clears the predicate
of whatever it would have skipped.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.guards import ends, guards_of, possible, public_operands
from seqct.mitigations.pages.regions import Region
from seqct.mitigations.pages.secrecy import Secrecy
from seqct.mitigations.pages.tree import CASES, DIVISIONS, GOTOS, JUMPS, LOOPS, Tree
from seqct.mitigations.tables.compiler import Edit
from seqct.mitigations.tables.syntax import Kind, TypeKind, constant

PREDICATE = "seqct_on"
_PREDICATED = {"memcpy": "seqct_memcpy", "memset": "seqct_memset"}
_PURE_BUILTINS = ("bswap", "clz", "ctz", "expect", "parity", "popcount", "rotate")
_RESULT = "seqct_result"
_ENDLESS = "a secret decides how long this loop runs: give it a fixed bound"


def twin(name: str) -> str:
    return f"seqct_predicated_{name}"


@dataclass(frozen=True)
class _Arm:
    predicate: str
    extent: Tree  # Variables that live only here need no predicate.
    # The mask that a jump may really leave from here, and the public test for whether it does.
    mask: str = ""
    is_certain: str = "1"


@dataclass
class Conversion:
    """The edits to one function, or with `is_twin` to its copy that runs under a predicate."""

    code: Code
    secrecy: Secrecy
    readers: Collection[str]
    function: Tree
    is_twin: bool = False
    staged: Mapping[Tree, Region] = field(default_factory=dict)  # Left to the multiplexer.
    edits: list[Edit] = field(default_factory=list)
    calls: list[Tree] = field(default_factory=list)  # Those that go to twins.
    _masks: dict[tuple[Tree | None, bool], str] = field(default_factory=dict)
    _flags: dict[Tree, str] = field(default_factory=dict)
    _names: int = 0

    def __post_init__(self) -> None:
        arm = _Arm(PREDICATE, self.function) if self.is_twin else None
        if self.secrecy.is_left(self.function) and self.function.body not in self.staged:
            self._returning_early(arm)
        else:
            self._visit(self.function.body, arm)

    def _visit(self, node: Tree, arm: _Arm | None) -> None:
        if region := self.staged.get(node):
            return self._visit(region.selector, arm) if region.selector else None
        self._refuse_leaks(node)
        if node.kind == Kind.UNEXPOSED_STMT and self._is_in_secret_switch(node):
            return self._put(node.span, ";")  # The attribute `fallthrough`, which needs a label.
        if self.secrecy.is_branch(node):
            return self._branch(node, arm)
        if node.kind in (*LOOPS, Kind.SWITCH_STMT):
            return self._breakable(node, arm)
        if node.kind == Kind.CALL_EXPR:
            self._call(node, arm)
        if arm:
            self._refuse_lasting_effects(node, arm)
            if node.kind in JUMPS and self._mask_of(node):
                return self._jump(node, arm)
            root = node.children[0].root if node.is_store else None
            if node.is_store and not (root and arm.extent.declares(root)):
                return self._store(node, arm)
        for child in node.children:
            if arm and node.operator in DIVISIONS and child is node.children[1]:
                self._divisor(child, arm)
            else:
                self._visit(child, arm)

    def _is_in_secret_switch(self, node: Tree) -> bool:
        switch = next((each for each in node.ancestors() if each.kind == Kind.SWITCH_STMT), None)
        return bool(
            switch
            and self.secrecy.is_branch(switch)
            and node.children
            and node.children[0].kind == Kind.NULL_STMT
        )

    def _refuse_leaks(self, node: Tree) -> None:
        if self.secrecy.has_secret_address(node):
            self.code.refuse(node, "a secret decides this address: name its table with --table")
        is_sized = node.kind == Kind.VAR_DECL and node.type == TypeKind.VARIABLEARRAY
        if is_sized and any(map(self.secrecy.is_secret, node.children)):
            self.code.refuse(node, "a secret decides the size of this array")
        if node.kind == Kind.INDIRECT_GOTO_STMT and self.secrecy.is_secret(node.children[0]):
            self.code.refuse(node, "a secret decides where this jumps")

    def _refuse_lasting_effects(self, node: Tree, arm: _Arm) -> None:
        is_conditional = arm.predicate != PREDICATE
        if is_conditional and node.kind in (*GOTOS, Kind.LABEL_STMT):
            self.code.refuse(node, "this leaves or enters a secret branch: set a variable instead")
        if node.kind in CASES and node.target and node.target not in arm.extent:
            self.code.refuse(node, "this enters a secret branch")
        if node.kind == Kind.ASM_STMT:
            self.code.refuse(node, "assembly under a secret branch cannot be undone")
        if node.is_store and node.children[0].cursor.type.get_canonical().is_volatile_qualified():
            self.code.refuse(node, "a volatile store under a secret branch cannot be undone")
        declared = node.variable if self.is_twin and node.kind == Kind.VAR_DECL else None
        if declared and declared.born is None and not declared.is_constant:
            self.code.refuse(node, "this function is copied, so move its static variable out")
        if is_conditional and node.callee and self.function in self.code.callees([node]):
            self.code.refuse(node, "a secret decides how deep this recursion goes")

    def _branch(self, node: Tree, arm: _Arm | None) -> None:
        if node.kind == Kind.IF_STMT:
            self._if(node, arm)
        elif node.kind == Kind.SWITCH_STMT:
            self._switch(node, arm)
        elif node.kind == Kind.CONDITIONAL_OPERATOR and node.type != TypeKind.VOID:
            self._choice(node, arm)
        elif node.operator in ("&&", "||"):
            self._logical(node, arm)
        elif node.kind in LOOPS:
            self.code.refuse(node, _ENDLESS)
        else:
            self.code.refuse(node, "a secret decides this, so write it with if and else")

    def _mask_of(self, jump: Tree) -> str:
        return self._masks.get((jump.target, jump.kind == Kind.CONTINUE_STMT), "")

    def _masked(self, arm: _Arm | None, target: Tree, *, continues: bool = False) -> _Arm:
        mask = self._masks[target, continues] = self._name("live")
        extent = target.body if continues else target
        return _Arm(self._under(arm, mask, extent).predicate, extent, mask)

    def _returning_early(self, arm: _Arm | None) -> None:
        """The function runs to its end, and keeps the value of the first real `return`."""
        body, result = self.function.body, self.function.cursor.result_type
        has_result = result.get_canonical().kind != TypeKind.VOID
        for statement in body.children:
            if not self._masks.get((self.function, False)) and self._returns_secretly(statement):
                arm = self._masked(arm, self.function)
                declared = f"__typeof__({result.spelling}) {_RESULT} = {{0}}; " * has_result
                self._before(statement, f"{declared}unsigned long {arm.mask} = ~0ul; ")
            self._visit(statement, arm)
        if has_result:
            self._put(range(body.span.stop - 1, body.span.stop - 1), f" return {_RESULT}; ")

    def _returns_secretly(self, statement: Tree) -> bool:
        jumps = (each for each in statement.walk() if each.target is self.function)
        around = (each for jump in jumps for each in jump.ancestors() if each.parent)
        return any(map(self.secrecy.controls, around))

    def _breakable(self, node: Tree, arm: _Arm | None) -> None:
        """A loop or a switch whose own condition is public."""
        is_left = self.secrecy.is_left(node)
        if is_left:
            arm = self._masked(arm, node)
            self._before(node, f"{{ unsigned long {arm.mask} = ~0ul; ")
        for child in node.children:
            if child is node.body and self.secrecy.is_continued(node):
                turn = self._masked(arm, node, continues=True)
                self._before(child, f"{{ unsigned long {turn.mask} = ~0ul; ")
                self._visit(child, turn)
                self._close(child, turn.mask)
            else:
                self._visit(child, arm)
        if arm and is_left:
            self._close(node, arm.mask)

    def _switch(self, node: Tree, arm: _Arm | None) -> None:
        """Every case runs. A label that matches sets the predicate, and `break` clears it."""
        condition, body = node.children
        if body.kind != Kind.COMPOUND_STMT:
            self.code.refuse(node, "a secret decides this switch: give it braces")
        inner, value = self._masked(arm, node), self._name("value")
        labels = [each for each in body.walk() if each.kind in CASES and each.target is node]
        tests = {each: self._matches(each, value) for each in labels if each.kind == Kind.CASE_STMT}
        self._put(range(node.span.start, condition.span.start), f"{{ __auto_type {value} = +(")
        self._visit(condition, arm)
        self._put(
            range(condition.span.stop, body.span.start),
            f"); unsigned long {inner.mask} = 0; (void){value}, (void){inner.mask}; ",
        )
        for statement in body.children:
            while statement in labels:
                labels.remove(statement)
                test = tests.get(statement) or f"~({' | '.join(['0ul', *tests.values()])})"
                label = range(statement.span.start, statement.children[-1].span.start)
                self._put(label, f"{inner.mask} |= {test}; ")
                statement = statement.children[-1]
            self._visit(statement, inner)
        for each in labels:
            self.code.refuse(each, "this label of a secret switch is inside another statement")
        self._close(node, inner.mask)

    def _matches(self, case: Tree, value: str) -> str:
        low, *high = (f"(__typeof__({value})){constant(n.cursor)}ull" for n in case.children[:-1])
        test = (
            f"0ull + {value} - {low} <= 0ull + {high[0]} - {low}" if high else f"{value} == {low}"
        )
        return f"seqct_predicate({test})"

    def _jump(self, node: Tree, arm: _Arm) -> None:
        mask, target = self._mask_of(node), node.target
        assert target
        may_leave = arm.mask == mask and not self.secrecy.is_branch(target)
        if not may_leave or arm.is_certain != "1":
            self._refuse_lost_guards(node, target, arm.extent.outer if may_leave else None)
        end, value = self.code.end(node), next(iter(node.children), None)
        # A `break` would only leave the loop that a converted `if` becomes.
        keep, keyword = "", "return" if node.kind == Kind.RETURN_STMT else f"goto {mask}"
        if value and value.type != TypeKind.VOID:
            new, keyword = self._name("new"), f"return {_RESULT}"
            keep = f"seqct_memcpy({arm.predicate}, &{_RESULT}, &{new}, sizeof {new}); "
            self._put(
                range(node.span.start, value.span.start), f"{{ __typeof__({_RESULT}) {new} = ("
            )
        else:
            self._put(
                range(node.span.start, value.span.start if value else node.span.stop),
                "{ (void)(" + "0" * (not value),
            )
        if value:
            self._visit(value, arm)
        leave = f"if ({arm.is_certain}) {keyword}; " * may_leave
        self._put(
            range((value or node).span.stop, end),
            f"); {keep}{mask} &= ~({arm.predicate}); {leave}}}",
        )

    def _refuse_lost_guards(self, jump: Tree, target: Tree, kept: Tree | None) -> None:
        """What the jump would have skipped still runs, so that must be safe, and must end."""
        if any(each is not kept for each in guards_of(jump, self.secrecy)):
            self.code.refuse(jump, "this jump would no longer guard what follows: use else")
        for loop in jump.ancestors():
            is_left = loop in target and not (loop is target and jump.kind == Kind.CONTINUE_STMT)
            if loop.kind in LOOPS and is_left and not ends(loop):
                self.code.refuse(jump, _ENDLESS)

    def _close(self, statement: Tree, label: str) -> None:
        end = self.code.end(statement)
        self._put(range(end, end), f" {label}: __attribute__((unused)); }}")

    def _flags_for(self, condition: Tree) -> str:
        """Declarators of variables that will hold its public operands."""
        new = [each for each in public_operands(condition, self.secrecy) if each not in self._flags]
        self._flags |= {each: self._name("flag") for each in new}
        return "".join(f"{self._flags[each]} __attribute__((unused)) = 0, " for each in new)

    def _opening(self, condition: Tree, test: str) -> str:
        return f"unsigned long {self._flags_for(condition)}{test} = seqct_predicate(!!("

    def _operand(self, node: Tree, arm: _Arm | None) -> None:
        if node in self._flags:
            self._before(node, f"({self._flags[node]} = !!(")
        self._visit(node, arm)
        if node in self._flags:
            self._after(node, "))")

    def _if(self, node: Tree, arm: _Arm | None) -> None:
        """Running the arms as turns of a loop leaves the rest of the statement as it is written."""
        condition, *arms = node.children
        test, turn = self._name("test"), self._name("turn")
        self._put(
            range(node.span.start, condition.span.start), f"for ({self._opening(condition, test)}"
        )
        self._visit(condition, arm)
        first, second = (possible(condition, truth, self._flags) for truth in (True, False))
        turns = f"1u + ({second})" if arms[1:] else "1"
        closing = f")), {turn} = !({first}); {turn} < {turns}; ++{turn}, (void){test})"
        self._put(
            range(condition.span.stop, arms[0].span.start),
            closing + f" if (!{turn}) " * len(arms[1:]),
        )
        mask = arm.mask if arm and arm.is_certain == "1" else ""
        for sign, other, each in zip(("", "~"), (second, first), arms, strict=False):
            predicate = self._under(arm, sign + test, each).predicate
            self._visit(each, _Arm(predicate, each, mask, f"!({other})"))

    def _logical(self, node: Tree, arm: _Arm | None) -> None:
        (first, second), is_and = node.children, node.operator == "&&"
        test = self._name("test")
        self._before(first, f"__extension__({{ {self._opening(node, test)}")
        self._operand(first, arm)
        runs = possible(first, is_and, self._flags)
        joined = f")); (int)(1 & ({test} {node.operator[0]} (!({runs}) ? 0 : seqct_predicate(!!("
        self._put(self.code.operator(node), joined)
        if self.secrecy.is_secret(first):
            arm = self._under(arm, test if is_and else f"~{test}", second)
        self._operand(second, arm)
        self._after(second, "))))); })")

    def _choice(self, node: Tree, arm: _Arm | None) -> None:
        condition, first, second = node.children
        test, one, two, kept, other = map(self._name, ("test", "one", "two", "kept", "other"))
        self._before(condition, f"__extension__({{ {self._opening(condition, test)}")
        self._visit(condition, arm)
        # The comma turns a bit-field into a value.
        openings = ["((void)0, "] * 2
        if any(public_operands(condition, self.secrecy)):
            if node.type == TypeKind.RECORD:
                self.code.refuse(node, "a secret decides this, so write it with if and else")
            openings = [
                f"(!({possible(condition, each, self._flags)}) ? 0 : " for each in (True, False)
            ]
        self._put(
            range(condition.span.stop, first.span.start), f")); __auto_type {one} = {openings[0]}("
        )
        self._visit(first, self._under(arm, test, first))
        self._put(
            range(first.span.stop, second.span.start), f")); __auto_type {two} = {openings[1]}("
        )
        self._visit(second, self._under(arm, f"~{test}", second))
        self._after(
            second,
            f")); __typeof__(1 ? {one} : {two}) {other} = {one}, {kept} = {two}; "
            f"seqct_memcpy({test}, &{kept}, &{other}, sizeof {kept}); {kept}; }})",
        )

    def _store(self, node: Tree, arm: _Arm) -> None:
        target = node.children[0]
        if target.kind == Kind.MEMBER_REF_EXPR and target.cursor.referenced.is_bitfield():
            self.code.refuse(node, "a bit-field store under a secret branch cannot be undone")
        place, new, operand = map(self._name, ("place", "new", "operand"))
        opening = f"__extension__({{ __auto_type {place} = &("
        keep = f"seqct_memcpy({arm.predicate}, {place}, &{new}, sizeof {new});"
        if len(node.children) == 1:
            extent = node.cursor.extent
            self._put(range(extent.start.offset, target.span.start), opening)
            self._visit(target, arm)
            stepped = node.operator.replace("x", new)
            step = f"__auto_type {new} = *{place}; __auto_type {operand} = {stepped};"
            self._put(
                range(target.span.stop, extent.end.offset), f"); {step} {keep} {operand}; }})"
            )
            return
        source, token = node.children[1], self.code.operator(node)
        self._before(target, opening)
        self._visit(target, arm)
        if node.operator == "=":
            self._put(token, f"); __typeof__(*{place}) {new} = (")
            update = ""
        else:
            self._put(token, f"); __auto_type {operand} = +(")
            operator = self.code.text[token.start : token.stop].decode()
            update = f"__auto_type {new} = *{place}; {new} {operator} {operand}; "
        (self._divisor if node.operator in DIVISIONS else self._visit)(source, arm)
        self._after(source, f"); {update}{keep} {new}; }})")

    def _divisor(self, node: Tree, arm: _Arm) -> None:
        """A dummy arm divides by one, since the branch may be what rules out zero."""
        if not self.secrecy.is_secret(node):
            return self._visit(node, arm)
        real, used = self._name("real"), self._name("used")
        self._before(node, f"__extension__({{ __auto_type {real} = +(")
        self._visit(node, arm)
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
            self.calls.append(node)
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
