"""The tables of an x86-64 ELF file, each checked against the file's size.

pyelftools supplies the layouts. Its objects are left aside: they follow links and counts without a
bound, and take seconds over a large symbol table.
"""

import functools
import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

from seqct.harness.support.errors import UsageError

STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_TLS, STT_GNU_IFUNC = 0, 1, 2, 6, 10
_SHN_LORESERVE, _SHN_XINDEX = 0xFF00, 0xFFFF
_MOST_SEGMENTS = 64
# Names may share their ends, but not so much that they take up more than this many files.
_MOST_SHARING = 4

Header = Any  # Of the file, a segment or a section, with the fields that the ELF standard names.


class SymbolEntry(NamedTuple):
    name: str
    value: int
    size: int
    type: int
    is_local: bool
    section: int  # 0 unless it is defined in one.


class ElfTables:
    def __init__(self, data: bytes, name: object) -> None:
        self.data, self._name = data, name
        self._budget_for_names = _MOST_SHARING * len(data)
        with self.parsing():
            self.file = file = ELFFile(io.BytesIO(data))
            if file.elfclass != 64 or not file.little_endian or file["e_machine"] != "EM_X86_64":
                found = f"{file.elfclass}-bit {file.get_machine_arch()}"
                raise UsageError(f"{name} is for {found}, and seqct supports only x86-64")
            if file["e_phnum"] > _MOST_SEGMENTS:
                raise UsageError(f"{name} has more than {_MOST_SEGMENTS} segments")
            self.segments = self._table(file.structs.Elf_Phdr, file["e_phoff"], file["e_phnum"])
            self.sections = self._table(file.structs.Elf_Shdr, file["e_shoff"], file.num_sections())

    @contextmanager
    def parsing(self) -> Iterator[None]:
        """A damaged offset or index can cause an error of any type."""
        try:
            yield
        except (UsageError, MemoryError):
            raise
        except Exception as error:
            raise UsageError(f"{self._name} is not a whole, valid ELF file: {error}") from None

    def bytes_at(self, offset: int, size: int) -> bytes:
        if size and offset + size > len(self.data):
            raise UsageError(f"{self._name} is not a whole, valid ELF file: it is truncated")
        return self.data[offset : offset + size]

    def contents(self, section: Header) -> bytes:
        return self.bytes_at(section.sh_offset, section.sh_size)

    def string(self, table: bytes, offset: int) -> bytes:
        text = table[offset : table.index(0, offset)]
        self._budget_for_names -= len(text)
        if self._budget_for_names < 0:
            raise ValueError("its names overlap")
        return text

    @functools.cached_property
    def section_names(self) -> list[str]:
        with self.parsing():
            if not self.sections or not (index := self.file.get_shstrndx()):
                return [""] * len(self.sections)
            names = self.contents(self.sections[index])
            return [self._text(names, each.sh_name) for each in self.sections]

    def section(self, name: str) -> Header | None:
        names = self.section_names
        return self.sections[names.index(name)] if name in names else None

    def section_of_type(self, kind: str) -> Header | None:
        return next((each for each in self.sections if each.sh_type == kind), None)

    @functools.cached_property
    def symbols(self) -> list[SymbolEntry]:
        """In the order in which relocations count them."""
        table = self.section_of_type("SHT_SYMTAB") or self.section_of_type("SHT_DYNSYM")
        if not table:
            return []
        extended = self.section_of_type("SHT_SYMTAB_SHNDX")
        indices = self.contents(extended) if extended else b""
        symbols: list[SymbolEntry] = []
        with self.parsing():
            names = self.contents(self.sections[table.sh_link])
            for at, info, _, index, value, size in struct.iter_unpack(
                "<IBBHQQ", self.contents(table)
            ):
                if index == _SHN_XINDEX:
                    (index,) = struct.unpack_from("<I", indices, 4 * len(symbols))
                elif index >= _SHN_LORESERVE:
                    index = 0
                name = self._text(names, at)
                symbols.append(SymbolEntry(name, value, size, info & 15, info < 16, index))
        return symbols

    def _text(self, table: bytes, offset: int) -> str:
        return self.string(table, offset).decode(errors="replace")

    def _table(self, layout: Any, offset: int, count: int) -> list[Header]:
        stream = io.BytesIO(self.bytes_at(offset, count * layout.sizeof()))
        return [layout.parse_stream(stream) for _ in range(count)]
