"""Chooses how each secret branch of a file is hidden: grouping, if-conversion or multiplexing."""

import contextlib
from dataclasses import dataclass, field

from seqct.mitigations.pages import copies, templates
from seqct.mitigations.pages.code import Code, RefusalError
from seqct.mitigations.pages.conversion import DEPTH, PREDICATE, Conversion, twin
from seqct.mitigations.pages.dummies import Dummies
from seqct.mitigations.pages.grouping import SECTION, Grouping, group_of
from seqct.mitigations.pages.layout import ALIGNMENT, PAGE
from seqct.mitigations.pages.multiplexing import Multiplexed, address_of
from seqct.mitigations.pages.regions import Region
from seqct.mitigations.pages.secrecy import Secrecy
from seqct.mitigations.pages.tables import Tables
from seqct.mitigations.pages.tree import Tree
from seqct.mitigations.pages.validity import Validity
from seqct.mitigations.tables.compiler import Edit, splice
from seqct.mitigations.tables.files import MAPPING_TEST


@dataclass(frozen=True)
class HardenedBranch:
    function: str
    line: int
    method: str  # "grouping", "if-conversion" or "multiplexing".
    secret: str = "branch"  # Or "address".

    def __str__(self) -> str:
        return f"Secret {self.secret} in {self.function}, line {self.line}: {self.method}"


@dataclass
class Branches:
    """Macros must already be expanded in what is rewritten."""

    code: Code
    secrecy: Secrecy
    tables: Tables
    optimise: bool
    may_group: bool
    _edits: list[Edit] = field(default_factory=list)
    _methods: dict[Tree, str] = field(default_factory=dict)
    _multiplexed: list[Multiplexed] = field(default_factory=list)
    _twins: dict[Tree, Conversion] = field(default_factory=dict)
    _copied: set[Tree] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._grouping = Grouping(self.code)
        self._dummies = Dummies(self.code, self.secrecy, Validity(self.code))
        functions = self.code.functions
        pending = [each for name, each in functions.items() if not self.code.is_internal(name)]
        while pending or (pending := self._unreached()):
            if (function := pending.pop(0)) not in self._methods:
                pending += self._harden(function)

    def results(self) -> list[HardenedBranch]:
        results = []
        staged = [each.region.statement for each in self._multiplexed]
        for name, function in self.code.functions.items():
            for node in filter(self.secrecy.is_leak, function.walk()):
                is_staged = function not in self._methods or any(node in each for each in staged)
                method = "multiplexing" if is_staged else self._methods[function]
                results.append(
                    HardenedBranch(
                        name, node.line, method, "branch" if node.condition else "address"
                    )
                )
        return list(dict.fromkeys(results))

    def prelude(self) -> str:
        methods = {each.method for each in self.results()}
        text = templates.render(
            "code.c.j2",
            converts=bool(methods - {"grouping"}),
            groups="grouping" in methods,
            multiplexes=bool(self._multiplexed),
            largest_probe=self._dummies.largest_probe,
            mapping_test=MAPPING_TEST.read_text(),
            section=SECTION,
            page_size=PAGE,
        )
        if self._multiplexed:
            text += templates.render(
                "multiplexer.c.j2", page_size=PAGE, alignment=ALIGNMENT, optimise=self.optimise
            )
        text += "".join(f"static unsigned long {address_of(n)}(void);\n" for n in self._globals())
        return text + "".join(each.prelude for each in self._multiplexed)

    def text(self) -> bytes:
        newline = "\r\n" if b"\r\n" in self.code.text else "\n"
        epilogue = "".join(
            f"{newline}static unsigned long {address_of(n)}(void) {{ return (unsigned long)&{n}; }}"
            for n in self._globals()
        )
        edited = splice(self.code.text, [*self._edits, *self._grouping.edits])
        return edited + (epilogue and epilogue + newline).encode()

    def _globals(self) -> list[str]:
        return sorted({name for each in self._multiplexed for name in each.globals})

    def _unreached(self) -> list[Tree]:
        """A function that only staged code calls needs nothing more."""
        staged = self.code.callees(part for each in self._multiplexed for part in each.region.parts)
        return [
            f for f in self.code.functions.values() if f not in self._methods and f not in staged
        ]

    def _harden(self, function: Tree) -> list[Tree]:
        """Gives the functions that it still calls."""
        leaks = list(filter(self.secrecy.is_leak, function.walk()))
        if leaks and not self.code.syntax.is_here(function.cursor):
            self.code.refuse(leaks[0], "a secret decides this in a header, which is not rewritten")
        staged: dict[Tree, Multiplexed] = {}
        if group := leaks and self.may_group and group_of(self.code, function):
            self._methods[function] = "grouping"
            self._grouping.add(function, group)
        else:
            self._methods[function] = "if-conversion"
            for each in leaks if not self.optimise else ():
                with contextlib.suppress(RefusalError):
                    self._multiplex(each, staged)
            self._convert(function, staged)
        self._multiplexed += staged.values()
        self._edits += [edit for each in staged.values() for edit in each.edits]
        parts = [part for each in staged.values() for part in each.region.parts]
        calls = (n for n in function.walk() if n.callee and not any(n in each for each in parts))
        return list(filter(None, (self.code.functions.get(each.callee or "") for each in calls)))

    def _multiplex(self, node: Tree, staged: dict[Tree, Multiplexed]) -> None:
        if any(node in each for each in staged):
            return
        region = Region(node, self.secrecy)
        multiplexed = Multiplexed(self.code, region, self.tables.staged_prelude)
        for each in [each for each in staged if each in region.statement]:
            del staged[each]
        staged[region.statement] = multiplexed

    def _convert(self, function: Tree, staged: dict[Tree, Multiplexed]) -> None:
        """Multiplexes whatever cannot be converted."""
        while True:
            regions = {statement: each.region for statement, each in staged.items()}
            try:
                conversion = Conversion(
                    self.code,
                    self.secrecy,
                    self._dummies,
                    self.tables.readers,
                    function,
                    False,
                    regions,
                )
                for call in conversion.calls:
                    self._require_twins(call)
                break
            except RefusalError as refusal:
                self._multiplex_instead(refusal, staged)
        self._edits += conversion.edits
        self._add_twins(conversion)

    def _multiplex_instead(self, refusal: RefusalError, staged: dict[Tree, Multiplexed]) -> None:
        node = refusal.node
        is_table = node.root and node.root.is_constant and self.secrecy.has_secret_address(node)
        if is_table or any(node in each for each in staged):
            raise refusal
        try:
            self._multiplex(node, staged)
        except RefusalError as obstacle:
            raise RefusalError(f"{refusal}. Nor can it be multiplexed: {obstacle}", node) from None

    def _require_twins(self, call: Tree) -> None:
        """A refusal within a twin is laid to the call that needs it."""
        pending = [call]
        seen = set()
        try:
            while pending:
                callee = self.code.functions[pending.pop().callee or ""]
                if callee not in self._twins:
                    self._twin_header(callee)
                    self._twins[callee] = Conversion(
                        self.code, self.secrecy, self._dummies, self.tables.readers, callee, True
                    )
                if callee not in seen:
                    seen.add(callee)
                    pending += self._twins[callee].calls
        except RefusalError as refusal:
            raise RefusalError(str(refusal), call) from None

    def _add_twins(self, caller: Conversion) -> None:
        callees = [self.code.functions[each.callee or ""] for each in caller.calls]
        if callees:
            self._edits.append(copies.ahead_of(caller.function, map(self._twin_header, callees)))
        for callee in callees:
            if callee not in self._copied:
                self._copied.add(callee)
                unused, conversion = (PREDICATE, callee.cursor.spelling), self._twins[callee]
                head = self._twin_header(callee)
                self._edits.append(copies.copy(self.code, callee, head, conversion.edits, unused))
                self._add_twins(conversion)

    def _twin_header(self, function: Tree) -> str:
        name = twin(function.cursor.spelling)
        first = (PREDICATE, DEPTH) if self.code.is_recursive(function) else (PREDICATE,)
        return copies.header(self.code, function, name, *(f"unsigned long {n}" for n in first))
