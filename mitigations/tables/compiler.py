"""What only the user's compiler can say: the bytes of an initialiser, and a macro's expansion."""

import functools
import io
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from seqct.harness.support.errors import UsageError

Edit = tuple[range, bytes]

OWN_HEADERS = ("-isystem", str(Path(__file__).with_name("include")))
_KEEP_EVERYTHING = ("-O0", "-fno-common", "-fno-toplevel-reorder", "-fdata-sections")
_OPEN, _CLOSE = b"seqct_expansion_begins", b"seqct_expansion_ends"


def gcc(*arguments: str | Path, text: bytes = b"") -> bytes:
    """Standard output. The first error becomes a UsageError."""
    try:
        done = subprocess.run(["gcc", *arguments], input=text, capture_output=True, check=False)
    except FileNotFoundError:
        raise UsageError("gcc is needed to read C: install the gcc package") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines() or ["gcc failed"]
        raise UsageError(next((line for line in lines if "error: " in line), lines[0]))
    return done.stdout


@functools.cache
def builtin_headers() -> str:
    """Where stddef.h is. The libclang wheel has none of its own."""
    return os.fsdecode(gcc("-print-file-name=include").strip())


def with_prelude(prelude: str, path: Path, text: bytes) -> bytes:
    """`text` keeps its name and its line numbers, for diagnostics, debuggers and __FILE__."""
    escaped = re.sub(rb'["\\\0-\x1f?]', lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
    head = prelude.encode() + b'#line 1 "%s"\n' % escaped
    return (head.replace(b"\n", b"\r\n") if b"\r\n" in text else head) + text


@dataclass(frozen=True)
class Compiler:
    path: Path
    flags: tuple[str, ...]

    def objects(self, text: bytes, names: Sequence[str] = ()) -> list[tuple[str, bytes]]:
        """The name and initial bytes of each variable with static storage, or of those named."""
        elf = self.compile(text, *_KEEP_EVERYTHING)
        symbols = elf.get_section_by_name(".symtab")
        found = []
        for each in symbols.iter_symbols() if isinstance(symbols, SymbolTableSection) else ():
            name = each.name.partition(".")[0]  # A function's static variable is NAME.NUMBER.
            if (
                (name in names or not names)
                and each["st_info"]["type"] == "STT_OBJECT"
                and isinstance(each["st_shndx"], int)
            ):
                found.append(
                    (
                        name,
                        elf.get_section(each["st_shndx"]).data()[each["st_value"] :][
                            : each["st_size"]
                        ],
                    )
                )
        return found

    def referrers(self, text: bytes, prelude: str) -> dict[str, str]:
        """For each variable whose address the object file holds, a function or variable with it."""
        elf = self.compile(text, *_KEEP_EVERYTHING, "-ffunction-sections", "-g0", prelude=prelude)
        found = {}
        for section in elf.iter_sections():
            if isinstance(section, RelocationSection):
                symbols = elf.get_section(section["sh_link"])
                assert isinstance(symbols, SymbolTableSection)
                for index in {each["r_info_sym"] for each in section.iter_relocations()}:
                    symbol = symbols.get_symbol(index)
                    name = symbol.name or elf.get_section(symbol["st_shndx"]).name
                    found[_owner(name)] = _owner(section.name)
        return found

    def expand(self, text: bytes, invocations: Sequence[range]) -> bytes:
        """Replaces macro invocations, given in order, by their expansions. No line moves."""
        marked = [
            (span, b" %s %s %s " % (_OPEN, text[span.start : span.stop], _CLOSE))
            for span in invocations
        ]
        output = self._preprocess(splice(text, marked))
        expansions = re.findall(_OPEN + b"(.*?)" + _CLOSE, output, re.DOTALL)
        line = text.count(b"\n", 0, invocations[0].start) + 1
        if len(expansions) != len(invocations):
            raise UsageError(f"{self.path}:{line}: gcc and clang disagree on the macros from here")
        edits = [(span, _one_line(new)) for span, new in zip(invocations, expansions, strict=True)]
        expanded = splice(text, edits)
        # A macro that names itself would be expanded once more, and __COUNTER__ would count less.
        if len({b"".join(self._preprocess(each).split()) for each in (text, expanded)}) > 1:
            raise UsageError(f"{self.path}:{line}: the macros from here cannot be written out")
        return expanded

    def definitions(self, text: bytes) -> dict[str, str]:
        """The macros that are defined at its end."""
        listed = self._run(text, "-E", "-dM").decode(errors="surrogateescape")
        return dict(re.findall(r"(?m)^#define ([^ (\n]+) ?(.*)", listed))

    def compile(self, text: bytes, *arguments: str, prelude: str = "") -> ELFFile:
        return ELFFile(io.BytesIO(self.object_file(text, *arguments, prelude=prelude)))

    def object_file(self, text: bytes, *arguments: str, prelude: str = "") -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "object.o")
            self._run(text, "-fno-lto", *arguments, "-c", "-o", str(output), prelude=prelude)
            return output.read_bytes()

    def _preprocess(self, text: bytes) -> bytes:
        return self._run(text, *OWN_HEADERS, "-E", "-P")

    def _run(self, text: bytes, *arguments: str, prelude: str = "") -> bytes:
        options = ("-iquote", str(self.path.parent), *self.flags, "-w", *arguments)
        return gcc(*options, "-x", "c", "-", text=with_prelude(prelude, self.path, text))


def splice(text: bytes, edits: Sequence[Edit], extent: range | None = None) -> bytes:
    """Applies edits that do not overlap, and keeps the line breaks that they would remove.

    With `extent`, only that part of the text is given.
    """
    extent = range(len(text)) if extent is None else extent
    pieces, position = [], extent.start
    for span, new in sorted(edits, key=lambda edit: (edit[0].start, edit[0].stop)):
        assert span.start >= position, "edits overlap"
        breaks = re.findall(rb"\r?\n", text[span.start : span.stop])
        pieces += [text[position : span.start], new, *breaks[new.count(b"\n") :]]
        position = span.stop
    return b"".join([*pieces, text[position : extent.stop]])


def _owner(name: str) -> str:
    """`T` for the section .rodata.T.0."""
    return re.sub(r"\.\d+$", "", name).rpartition(".")[2]


def _one_line(expansion: bytes) -> bytes:
    def operator(pragma: re.Match[bytes]) -> bytes:
        return b'_Pragma("%s")' % re.sub(rb'["\\]', rb"\\\g<0>", pragma[1])

    return b" %s " % re.sub(rb"(?m)^#pragma (.*)", operator, expansion).replace(b"\n", b" ").strip()
