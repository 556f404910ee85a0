"""If-conversion: every arm of a secret branch runs, and only the real one's stores take effect.

Each arm runs under a predicate. A store there reads the old value and writes back one of the two,
and a call goes to a twin of the callee that takes the predicate. A jump only clears the predicate
of whatever it would have skipped.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.constructs import refuse_unlisted
from seqct.mitigations.pages.dummies import DEEPEST_RECURSION, MOST_TURNS, Dummies, may_not_end
from seqct.mitigations.pages.guards import ends, guards_of, possible, public_operands
from seqct.mitigations.pages.obstacles import (
    PREDICATED,
    is_pure_builtin,
    keeps_mappings,
    refuse_lasting_effects,
    refuse_leaks,
)
from seqct.mitigations.pages.regions import Region
from seqct.mitigations.pages.secrecy import Secrecy
from seqct.mitigations.pages.tree import CASES, GOTOS, JUMPS, LOOPS, Tree
from seqct.mitigations.tables.compiler import Edit
from seqct.mitigations.tables.syntax import SIGNED, Kind, TypeKind, attributes, constant

PREDICATE, DEPTH = "seqct_on", "seqct_depth"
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
    dummies: Dummies
    readers: Collection[str]
    function: Tree
    is_twin: bool = False
    staged: Mapping[Tree, Region] = field(default_factory=dict)  # Left to the multiplexer.
    edits: list[Edit] = field(default_factory=list)
    calls: list[Tree] = field(default_factory=list)  # Those that go to twins.
    _masks: dict[tuple[Tree | None, bool], str] = field(default_factory=dict)
    _flags: dict[Tree, str] = field(default_factory=dict)
    _wrapped: set[tuple[range, object]] = field(default_factory=set)
    _names: int = 0

    def __post_init__(self) -> None:
        arm = _Arm(PREDICATE, self.function) if self.is_twin else None
        for each in (self.function, *self.function.children[:-1]) if arm else ():
            refuse_unlisted(self.code, each, is_copied=self.is_twin)
        if self.secrecy.is_left(self.function) and self.function.body not in self.staged:
            self._returning_early(arm)
        else:
            self._visit(self.function.body, arm)
        start = self.function.body.span.start + 1
        if opening := self._prologue():
            self.edits.insert(0, (range(start, start), opening.encode()))

    def _prologue(self) -> str:
        if not self.is_twin:
            is_needed = self.edits and self._is_closed
            return " int seqct_fresh __attribute__((unused)) = seqct_forget(); " * bool(is_needed)
        jumps = any(each.kind in GOTOS for each in self.function.walk())
        deep = self._giving_up(DEPTH, DEEPEST_RECURSION) * self.code.is_recursive(self.function)
        return " unsigned long seqct_jumps = 0; " * jumps + deep

    @cached_property
    def _is_closed(self) -> bool:
        return keeps_mappings(self.code, self.function, self.readers)

    def _predicate(self, arm: _Arm | None) -> str:
        return "seqct_predicate" if arm or self._is_closed else "seqct_enter"

    def _live(self, arm: _Arm | None) -> str:
        return "~0ul" if arm or self._is_closed else "seqct_enter(1)"

    def _giving_up(self, count: str, most: int) -> str:
        value = self.function.result_type and f" ({self.function.result_type}){{0}}"
        return f" if (seqct_gives_up({PREDICATE}, {count}, {most})) return{value}; "

    def _visit(self, node: Tree, arm: _Arm | None) -> None:
        if region := self.staged.get(node):
            return self._visit(region.selector, arm) if region.selector else None
        refuse_leaks(self.code, self.secrecy, node)
        wrappers = []
        if arm:
            where = {"is_twin": self.is_twin, "is_conditional": arm.predicate != PREDICATE}
            refuse_lasting_effects(self.code, node, arm.extent, **where)
            if node.kind == Kind.VAR_DECL and node.variable and node.variable.born is None:
                return None
            # clang shows the operand of `typeof` once for each variable that it declares.
            if (node.span, node.kind) not in self._wrapped:
                self._wrapped.add((node.span, node.kind))
                wrappers = self.dummies.wrappers(node, arm.predicate)
        for opening, _ in wrappers:
            self._before(node, opening)
        self._convert(node, arm)
        for _, closing in reversed(wrappers):
            self._after(node, closing)

    def _convert(self, node: Tree, arm: _Arm | None) -> None:
        if node.kind == Kind.UNEXPOSED_STMT and self._is_in_secret_switch(node):
            return self._put(node.span, ";")  # The attribute `fallthrough`, which needs a label.
        if self.secrecy.is_branch(node):
            return self._branch(node, arm)
        if node.kind in (*LOOPS, Kind.SWITCH_STMT):
            return self._breakable(node, arm)
        if node.kind == Kind.CALL_EXPR:
            self._call(node, arm)
        if arm:
            if node.kind in GOTOS:
                self._before(node, f"{{ {self._giving_up('++seqct_jumps', MOST_TURNS)}")
                return self._end(node, " }")
            if node.kind in JUMPS and self._mask_of(node):
                return self._jump(node, arm)
            root = node.children[0].root if node.is_store else None
            if node.is_store and not (root and arm.extent.declares(root)):
                return self._store(node, arm)
            if node.is_store and self.dummies.is_probed(node.children[0]):
                self.code.refuse(node, "this store under a secret branch may miss its array")
        for child in node.children:
            self._visit(child, arm)

    def _is_in_secret_switch(self, node: Tree) -> bool:
        switch = next((each for each in node.ancestors() if each.kind == Kind.SWITCH_STMT), None)
        return bool(
            switch
            and self.secrecy.is_branch(switch)
            and node.children
            and node.children[0].kind == Kind.NULL_STMT
        )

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
        body, result = self.function.body, self.function.result_type
        # Dummy code changes its variables freely, which a cleanup function would see.
        for each in (each for each in body.walk() if each.kind == Kind.VAR_DECL):
            if "cleanup" in attributes(each.cursor):
                refuse_unlisted(self.code, each, is_copied=self.is_twin)
        for statement in body.children:
            if not self._masks.get((self.function, False)) and self._returns_secretly(statement):
                live, arm = self._live(arm), self._masked(arm, self.function)
                declared = result and f"{result} {_RESULT} = {{0}}; "
                self._before(statement, f"{declared}unsigned long {arm.mask} = {live}; ")
            self._visit(statement, arm)
        if result:
            self._put(range(body.span.stop - 1, body.span.stop - 1), f" return {_RESULT}; ")

    def _returns_secretly(self, statement: Tree) -> bool:
        jumps = (each for each in statement.walk() if each.target is self.function)
        around = (each for jump in jumps for each in jump.ancestors() if each.parent)
        return any(map(self.secrecy.controls, around))

    def _breakable(self, node: Tree, arm: _Arm | None) -> None:
        """A loop or a switch whose own condition is public."""
        is_left = self.secrecy.is_left(node)
        if is_left:
            live, arm = self._live(arm), self._masked(arm, node)
            self._before(node, f"{{ unsigned long {arm.mask} = {live}; ")
        # The guard may be what makes the loop end.
        count = self._name("turns") if arm and node.kind in LOOPS and may_not_end(node) else ""
        if count:
            self._before(node, f"{{ unsigned long {count} = 0; ")
        for child in node.children:
            if arm and count and child is node.body:
                test = f"seqct_gives_up({arm.predicate}, ++{count}, {MOST_TURNS})"
                self._before(child, f"{{ if ({test}) break; ")
            if child is node.body and self.secrecy.is_continued(node):
                turn = self._masked(arm, node, continues=True)
                self._before(child, f"{{ unsigned long {turn.mask} = {self._live(arm)}; ")
                self._visit(child, turn)
                self._close(child, turn.mask)
            else:
                self._visit(child, arm)
            if count and child is node.body:
                self._end(child, " }")
        if count:
            self._end(node, " }")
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
            f"); unsigned long {inner.mask} = ~{self._live(arm)}; "
            f"(void){value}, (void){inner.mask}; ",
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
        self._end(statement, f" {label}: __attribute__((unused)); }}")

    def _end(self, statement: Tree, text: str) -> None:
        end = self.code.end(statement)
        self._put(range(end, end), text)

    def _flags_for(self, condition: Tree) -> str:
        """Declarators of variables that will hold its public operands."""
        new = [each for each in public_operands(condition, self.secrecy) if each not in self._flags]
        self._flags |= {each: self._name("flag") for each in new}
        return "".join(f"{self._flags[each]} __attribute__((unused)) = 0, " for each in new)

    def _opening(self, condition: Tree, test: str, arm: _Arm | None) -> str:
        return f"unsigned long {self._flags_for(condition)}{test} = {self._predicate(arm)}(!!("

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
            range(node.span.start, condition.span.start),
            f"for ({self._opening(condition, test, arm)}",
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
        self._before(first, f"__extension__({{ {self._opening(node, test, arm)}")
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
        self._before(condition, f"__extension__({{ {self._opening(condition, test, arm)}")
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
        if target.is_bitfield:
            self.code.refuse(node, "a bit-field store under a secret branch cannot be undone")
        place, new, operand = map(self._name, ("place", "new", "operand"))
        opening = f"__extension__({{ __auto_type {place} = &("
        keep = f"seqct_memcpy({arm.predicate}, {place}, &{new}, sizeof {new});"
        if self.dummies.may_be_anothers(target):
            keep = f"seqct_flip({arm.predicate}, {place}, {place}, &{new}, sizeof {new});"
        if len(node.children) == 1:
            extent = node.cursor.extent
            self._put(range(extent.start.offset, target.span.start), opening)
            self._visit(target, arm)
            stepped = node.operator.replace("x", new)
            step = f"__auto_type {new} = *{place}; __auto_type {operand} = {stepped};"
            if target.type in SIGNED:  # The guard may be what keeps it from overflowing.
                step = f"__auto_type {new} = *{place}; __auto_type {operand} = {new}; "
                step += (
                    f"{f'{operand} = ' * (node.operator[-1] == 'x')}{new} {node.operator[1]}= 1ul;"
                )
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
        self._visit(source, arm)
        self._after(source, f"); {update}{keep} {new}; }})")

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
        elif name not in PREDICATED:
            self.code.refuse(node, f"'{name}' runs under a secret branch, and is not defined here")
        new = (
            self._twin_call(name, arm)
            if name in self.code.functions
            else self._library_call(node, arm)
        )
        end = arguments[0].span.start if arguments else node.cursor.extent.end.offset - 1
        self._put(range(callee.span.start, end), new + ", " * bool(arguments))

    def _twin_call(self, name: str, arm: _Arm) -> str:
        depth = f"{DEPTH} + 1" if self.is_twin and self.code.is_recursive(self.function) else "0"
        is_recursive = self.code.is_recursive(self.code.functions[name])
        return f"{twin(name)}({arm.predicate}{f', {depth}' * is_recursive}"

    def _library_call(self, call: Tree, arm: _Arm) -> str:
        prefix = "seqct_" if self.dummies.is_safe_call(call) else "seqct_probed_"
        return f"{prefix}{call.callee}({arm.predicate}"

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
