"""Where each indirect jump of a listing may land, which decides the registers that are free."""

import re
from collections import defaultdict

from seqct.mitigations.fence._analysis import Instruction, Kind
from seqct.mitigations.fence.listing import Listing
from seqct.mitigations.fence.statements import SYMBOL

_OUTSIDE = 0
_NEVER_RUN = (".debug", ".eh_frame", ".gcc_except_table")
# Only a compiler's own table is certain not to change, and to be all that the jump reads.
_SWITCH_TABLE = re.compile(r"\.L(\d+|JTI\d+_\d+)")


class Jumps:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._labels: dict[str, list[int]] = defaultdict(list)
        self._tables: dict[str, list[str]] = defaultdict(list)
        self._entries = {f.address for f in listing.binary.functions if ".cold" not in f.name}
        direct = {each.address for each in listing.instructions if each.target is not None}
        mentioned: set[str] = set()
        label = ""
        for each in (p for p in listing.placed if not p.section.startswith(_NEVER_RUN)):
            statement = each.statement
            if not statement.word:
                label = statement.text
                self._labels[label] += [] if each.addresses is None else [each.addresses.start]
            elif not (each.addresses and each.addresses.start in direct):
                names = _names(listing.source[statement.start : statement.end])[1:]
                mentioned.update(names)
                self._tables[label] += names if statement.word == ".quad" else []
        self._taken: dict[str, list[int]] = defaultdict(list)
        for address in (address for name in mentioned for address in self._labels[name]):
            self._taken[self._owner(address)].append(address)

    def switch(self, jump: Instruction) -> tuple[str, list[str]] | None:
        """The name and the entries of the jump's table, if it is that of a `switch`."""
        names = (name for each in self._listing.statements_of(jump) for name in _names(each.text))
        for name in filter(_SWITCH_TABLE.fullmatch, names):
            cases = [self._labels[each] for each in self._tables[name]]
            if cases and all(each and self._entries.isdisjoint(each) for each in cases):
                return name, self._tables[name]
        return None

    def targets(self) -> dict[int, list[int]]:
        """Any other jump may be a tail call, or reach any label nearby whose address is taken."""
        return {
            jump.address: (
                [address for case in switch[1] for address in self._labels[case]]
                if (switch := self.switch(jump))
                else [*self._taken[self._owner(jump.address)], _OUTSIDE]
            )
            for jump in self._listing.instructions
            if jump.kind in (Kind.REGISTER_JUMP, Kind.MEMORY_JUMP)
        }

    def _owner(self, address: int) -> str:
        return self._listing.binary.function_at(address).partition(".cold")[0]


def _names(text: str) -> list[str]:
    """The symbols in a statement, with `$x` as `x`, and `1f` and `1b` as `1`."""
    names = re.findall(SYMBOL, text, re.ASCII)
    return [re.sub(r"^(\d+)[fb]$", r"\1", name.removeprefix("$")) for name in names]
