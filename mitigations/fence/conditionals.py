"""The symbols with which `as --defsym` can make a file give other code."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from seqct.harness.support.assembler import read_assembly
from seqct.harness.support.errors import UsageError
from seqct.mitigations.fence.statements import SYMBOL, Statement, pieces

_MOST_SWITCHES = 5
_TESTS_DEFINITION = (".ifdef", ".ifndef", ".ifnotdef")
_ASSIGNS = (".set", ".equ", ".equiv", ".eqv")
_REPEATS = (".rept", ".irp", ".irpc")
_CLOSES = (".endif", ".endr", ".endm", ".endmacro")

_Line = tuple[Path, Statement]


def configurations(path: Path, source: str) -> list[tuple[str, ...]]:
    """Each set of symbols that may be defined from outside, starting with none."""
    if not re.search(r"(?i)\.(ifn?(ot)?def|include)\b", source):
        return [()]
    lines = list(_flattened(path, source, {path}))
    switches: dict[str, _Line] = {}
    defined, depth = set(), 0
    for line in lines:
        each = line[1]
        if each.word in _TESTS_DEFINITION and each.operands not in defined:
            switches.setdefault(each.operands, line)
        elif not depth:
            defined.add(_assigned(each) or ("" if each.word else each.text))
        depth += _opens(each) - (each.word in _CLOSES)
    _refuse_open_values(lines, set(switches))
    names = [each for each in switches if "\\" not in each]
    if len(names) > _MOST_SWITCHES:
        raise _refusal(
            switches[names[_MOST_SWITCHES]], f"over {_MOST_SWITCHES} symbols choose the code"
        )
    sizes = range(len(names) + 1)
    return [each for size in sizes for each in itertools.combinations(names, size)]


def _refuse_open_values(lines: list[_Line], symbols: set[str]) -> None:
    """A symbol is either defined or not, but its values are too many to try."""
    statements = [each for _, each in lines]
    assignments = [(name, _names(each)) for each in statements if (name := _assigned(each))]
    while more := {name for name, used in assignments if used & symbols} - symbols:
        symbols |= more
    choosing = set()  # Macros whose arguments may choose code.
    for at, each in enumerate(statements):
        if each.word == ".macro" and any(map(_chooses, _block(statements, at))):
            choosing.add(re.split(r"[\s,]", each.operands)[0].lower())
        if each.word in _TESTS_DEFINITION:
            is_open = "\\" in each.operands
        else:
            is_open = (_chooses(each) or each.word in choosing) and bool(_names(each) & symbols)
        if is_open and (
            each.word in choosing or any(n.is_code or _assigned(n) for n in _block(statements, at))
        ):
            raise _refusal(lines[at], "a value from outside the file can choose this code")


def _refusal(line: _Line, reason: str) -> UsageError:
    return UsageError(f"{line[0]}:{line[1].line}: {reason}: fix the choice with .set")


def _flattened(path: Path, source: str, seen: set[Path]) -> Iterator[_Line]:
    for each in pieces(source):
        yield path, each
        folders = (Path(), *(n.parent for n in seen)) if each.word == ".include" else ()
        files = (folder / each.operands.strip('"') for folder in folders)
        if (file := next(filter(Path.is_file, files), None)) and file not in seen:
            seen.add(file)
            yield from _flattened(file, read_assembly(file), seen)


def _block(statements: list[Statement], start: int) -> Iterator[Statement]:
    depth = 1
    for at in range(start + 1, len(statements)):
        depth += _opens(statements[at]) - (statements[at].word in _CLOSES)
        if not depth:
            return
        yield statements[at]


def _opens(statement: Statement) -> bool:
    return statement.word.startswith(".if") or statement.word in (*_REPEATS, ".macro")


def _chooses(statement: Statement) -> bool:
    return statement.word.startswith((".if", ".elseif")) or statement.word in _REPEATS


def _assigned(statement: Statement) -> str:
    if statement.word in _ASSIGNS:
        return statement.operands.partition(",")[0].strip()
    found = re.match(rf"({SYMBOL})\s*=", statement.text)
    return found[1] if found else ""


def _names(statement: Statement) -> set[str]:
    return set(re.findall(SYMBOL, statement.text, re.ASCII))
