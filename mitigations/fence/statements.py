"""Splits assembly into statements. What they mean is left to the assembler."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_QUOTED = r'"(?:\\.|[^"\\\n])*+"?'  # The assembler complains of one that is left open.
SYMBOL = rf"(?:[\w.$\x80-\xff]+|{_QUOTED})"
_PIECE = re.compile(
    rf"""(?:[ \t\r\n\f;]+ | /\*[\s\S]*?(?:\*/|\Z) | [#/].*)*
         (?: (?P<label>{SYMBOL})[ \t]*:
           | (?P<text>(?:{_QUOTED} | '\\?.'? | /\*.*?\*/ | /(?![/*]) | [^\n;#/'"]+)+)
           | . | \Z)""",
    re.VERBOSE | re.ASCII,
)
_OPENS, _CLOSES = (".macro", ".rept", ".irp", ".irpc"), (".endm", ".endmacro", ".endr")


@dataclass(slots=True)
class Statement:
    """A label, a directive, an instruction, or a whole .macro or .rept block."""

    start: int
    end: int
    line: int
    text: str
    word: str  # The mnemonic or directive, in lower case. Empty for a label.
    is_code: bool  # False for labels, directives and assignments.

    @property
    def operands(self) -> str:
        return self.text[len(self.word) :].strip()


def split(source: str) -> list[Statement]:
    """`source` is decoded as Latin-1, so that any bytes survive."""
    statements: list[Statement] = []
    depth = 0
    for each in pieces(source):
        if depth:
            statements[-1].end = each.end
            statements[-1].is_code |= each.is_code
        else:
            statements.append(each)
        depth = max(0, depth + (each.word in _OPENS) - (each.word in _CLOSES))
    return statements


def pieces(source: str) -> Iterator[Statement]:
    """The statements, with blocks taken apart."""
    line, counted = 1, 0
    for found in _PIECE.finditer(source):
        if not (group := found.lastgroup):
            continue
        start, text = found.start(group), found[group].rstrip(" \t\r\f")
        line, counted = line + source.count("\n", counted, start), start
        word = "" if group == "label" else re.split(r"[ \t]", text, maxsplit=1)[0].lower()
        is_code = word == ".include" or bool(word and word[0] != "." and "=" not in text)
        yield Statement(start, start + len(text), line, text, word, is_code)
