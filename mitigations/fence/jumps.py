"""Where each indirect jump of a listing may land, which decides the registers that are free."""

import re
from collections import defaultdict

from seqct.mitigations.fence._analysis import Instruction, Kind
from seqct.mitigations.fence.listing import Listing
from seqct.mitigations.fence.statements import SYMBOL, Statement

_OUTSIDE = 0
_NEVER_RUN = (".debug", ".eh_frame", ".gcc_except_table")
# Only a compiler's own table is certain not to change, and to be all that the jump reads.
_SWITCH_TABLE = re.compile(r"\.L(\d+|JTI\d+_\d+)")
_COMPILERS_LABEL = re.compile(r"\.L(\d+|[A-Z]+\d+(_\d+)?|tmp\d+|func_\w+|\d+\$pb)")
_DESCRIBES = (".type", ".size", ".globl", ".global", ".hidden", ".protected", ".local", ".weak")


class Jumps:
    """`taken` are the functions whose address the file takes. `callees` adds the global ones."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._labels: dict[str, list[int]] = defaultdict(list)
        self._tables: dict[str, list[str]] = defaultdict(list)
        self._entries = {f.address for f in listing.binary.functions if ".cold" not in f.name}
        direct = {each.address for each in listing.instructions if each.target is not None}
        macros = {
            re.split(r"[\s,]", each.statement.operands)[0].lower()
            for each in listing.placed
            if each.statement.word == ".macro"
        }
        mentioned: set[str] = set()
        self.label_at: dict[int, Statement] = {}
        label = ""
        for each in (p for p in listing.placed if not p.section.startswith(_NEVER_RUN)):
            statement = each.statement
            if not statement.word:
                label = statement.text
                self._labels[label] += [] if each.addresses is None else [each.addresses.start]
                self.label_at |= {} if each.addresses is None else {each.addresses.start: statement}
            elif statement.word not in _DESCRIBES and not (
                each.addresses and each.addresses.start in direct and statement.word not in macros
            ):
                names = _names(listing.source[statement.start : statement.end])[1:]
                mentioned.update(names)
                self._tables[label] += names if statement.word == ".quad" else []
        code = {each.address for each in listing.instructions}.intersection(self.label_at)
        places = sorted((at, name) for name in mentioned for at in self._labels[name] if at in code)
        self._inner: dict[str, list[int]] = defaultdict(list)
        for address, _ in places:
            self._inner[self._owner(address)] += [address] * (address not in self._entries)
        self.taken = [at for at, name in places if not _COMPILERS_LABEL.fullmatch(name)]
        exported = {each.address for each in listing.binary.functions if not each.is_local}
        self.callees = sorted(code & exported | set(self.taken))
        # Code that is written by hand may jump to any label.
        self._anywhere = [each for each in self.taken if each not in self._entries]

    def switch(self, jump: Instruction) -> tuple[str, list[str]] | None:
        """The name and the entries of the jump's table, if it is that of a `switch`."""
        names = (name for each in self._listing.statements_of(jump) for name in _names(each.text))
        for name in filter(_SWITCH_TABLE.fullmatch, names):
            cases = [self._labels[each] for each in self._tables[name]]
            if cases and all(each and self._entries.isdisjoint(each) for each in cases):
                return name, self._tables[name]
        return None

    def labels(self, jump: Instruction) -> list[int]:
        """Where it may land, other than as a tail call."""
        if switch := self.switch(jump):
            return [at for case in switch[1] for at in self._labels[case]]
        return [*self._inner[self._owner(jump.address)], *self._anywhere]

    def targets(self) -> dict[int, list[int]]:
        return {
            jump.address: [*self.labels(jump), *[_OUTSIDE] * (not self.switch(jump))]
            for jump in self._listing.instructions
            if jump.kind in (Kind.REGISTER_JUMP, Kind.MEMORY_JUMP)
        }

    def _owner(self, address: int) -> str:
        return self._listing.binary.function_at(address).partition(".cold")[0]


def _names(text: str) -> list[str]:
    """The symbols in a statement, with `$x` as `x`, and `1f` and `1b` as `1`."""
    names = re.findall(SYMBOL, text, re.ASCII)
    return [re.sub(r"^(\d+)[fb]$", r"\1", name.removeprefix("$")) for name in names]
