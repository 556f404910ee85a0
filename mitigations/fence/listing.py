"""Assembly together with the machine code that each of its statements gives."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from seqct.harness.support.assembler import assemble
from seqct.harness.support.errors import UsageError
from seqct.mitigations.fence._analysis import Analysis, Instruction
from seqct.mitigations.fence.binary import Binary, Symbol
from seqct.mitigations.fence.statements import Statement, split

_MARK = "seqct.statement."
_UNMARKED = (".else", ".elseif", ".endif")
_ASSEMBLERS = (("as", "--64"), ("clang", "-c", "-x", "assembler"))


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    text: str


@dataclass(slots=True)
class Placed:
    statement: Statement
    section: str
    addresses: range | None  # None outside code.


class Listing:
    """Edits add no line breaks, so line numbers stay those of the user's file.

    `defined` are the symbols that the assembler is given from outside.
    """

    def __init__(self, path: Path, source: str, defined: tuple[str, ...] = ()) -> None:
        self.path, self.source, self.defined = path, source, defined
        if _MARK in source:
            raise UsageError(f"{path} uses a name that seqct reserves: {_MARK}")
        statements = [each for each in split(source) if each.word not in _UNMARKED]
        marks = [Edit(s.start, s.start, f"{_MARK}{n}:; ") for n, s in enumerate(statements)]
        given = "".join(f".set {each}, 1; " for each in defined)
        marked = f"{given}{self.edited(marks)}\n{_MARK}{len(statements)}:\n"
        self.binary = Binary(_assemble(path, marked), path)
        self.placed = _place(statements, self.binary.symbols)
        self.emitting = [each for each in self.placed if each.addresses]
        self._starts = {p.addresses.start: n for n, p in enumerate(self.emitting) if p.addresses}
        self.analysis, self.instructions = self._analyse()

    def edited(self, edits: Iterable[Edit]) -> str:
        pieces, position = [], 0
        for edit in sorted(edits, key=lambda each: (each.start, each.end)):
            breaks = re.findall(r"\r?\n", self.source[edit.start : edit.end])
            pieces += [self.source[position : edit.start], edit.text, *breaks]
            position = edit.end
        return "".join([*pieces, self.source[position:]])

    def statements_of(self, instruction: Instruction) -> list[Statement]:
        """The statements that give exactly this instruction, such as `rep; ret`, or none."""
        found = []
        first = self._starts.get(instruction.address, len(self.emitting))
        for each in self.emitting[first : first + instruction.size]:
            found.append(each.statement)
            if each.addresses and each.addresses.stop == instruction.end:
                return found
        return []

    def refuse(self, address: int, reason: str) -> NoReturn:
        holders = (p.statement for p in self.emitting if p.addresses and address in p.addresses)
        line = "".join(f":{each.line}" for each in holders)
        raise UsageError(f"{self.path}{line}: '{self.analysis.text(address, 0)}' {reason}")

    def _analyse(self) -> tuple[Analysis, list[Instruction]]:
        """Decodes what is written as code, and whatever that reaches. Tables in .text are left."""
        code = [p.addresses for p in self.emitting if p.addresses and p.statement.is_code]
        labels = {
            p.addresses.start
            for p in self.placed
            if p.addresses is not None and not p.statement.word
        }
        # Not every statement starts an instruction: it may follow a prefix such as `lock`.
        roots = [each.start for each in code if each.start in labels]
        written = {address for extent in code for address in extent}
        while True:
            analysis = self.binary.analyse(roots, sweep=False)
            instructions = analysis.instructions()
            missed = written.difference(*(range(each.address, each.end) for each in instructions))
            if not missed:
                return analysis, instructions
            roots += [address for address in missed if address - 1 not in missed]


def _place(statements: list[Statement], symbols: list[Symbol]) -> list[Placed]:
    """A statement that a conditional skips has no mark, and is left out."""
    marks = sorted(
        (int(each.name.removeprefix(_MARK)), each.address, each.section)
        for each in symbols
        if each.name.startswith(_MARK) and each.section
    )
    placed = []
    for (number, start, section), (_, end, following) in itertools.pairwise(marks):
        statement = statements[number]
        moves = following is not section or statement.word in (".text", ".subsection")
        addresses = range(start, start if moves else end) if section.code else None
        placed.append(Placed(statement, section.name, addresses))
    return placed


def _assemble(path: Path, source: str) -> bytes:
    """Each of the two assemblers has directives that the other refuses."""
    order = reversed(_ASSEMBLERS) if re.search(r"(?m)\.addrsig\b", source) else _ASSEMBLERS
    return assemble(path, source, order)
