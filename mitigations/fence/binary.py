"""The code of an executable, a shared library or an object file, ready for the analysis."""

import bisect
import operator
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from elftools.elf.constants import P_FLAGS, SH_FLAGS

from seqct.harness.binary.elf_tables import STT_FUNC, STT_GNU_IFUNC, ElfTables
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import in_words
from seqct.mitigations.fence._analysis import Analysis

_FUNCTION_TYPES = (STT_FUNC, STT_GNU_IFUNC)
_RELATIVE_TYPES = (2, 4)  # R_X86_64_PC32 and R_X86_64_PLT32.
_SECTION_GAP = 4096
_LARGEST_CODE = 16 << 20


@dataclass(frozen=True)
class Section:
    name: str
    address: int
    code: bytearray | None  # None unless it is executable.
    is_shared: bool = False  # Whether the linker keeps one copy of it from all files.

    def holds(self, address: int) -> bool:
        return 0 <= address - self.address < len(self.code or b"")


class Symbol(NamedTuple):
    name: str
    address: int
    size: int
    type: int
    is_local: bool
    section: Section | None


class Binary:
    """The sections of an object file are laid out apart, and its branches are bound."""

    def __init__(self, data: bytes, name: object) -> None:
        self._replaceable: set[int] = set()
        self._name, self._size = name, 0
        elf = ElfTables(data, name)
        self.is_object: bool = elf.file["e_type"] == "ET_REL"
        with elf.parsing():
            self._sections = list(self._read_sections(elf))
            self.symbols = list(self._read_symbols(elf))
            if self.is_object:
                self._bind(elf)
        self.code = sorted((s for s in self._sections if s.code), key=lambda s: s.address)
        # Otherwise one section would hide a part of another from the analysis.
        ends = [each.address + len(each.code or b"") for each in self.code]
        if any(map(operator.gt, ends, [*(each.address for each in self.code[1:]), 1 << 64])):
            raise UsageError(f"{name} is not a whole, valid ELF file: its code overlaps")
        in_code = (s for s in self.symbols if s.section and s.section.holds(s.address))
        self.functions = sorted(
            (s for s in in_code if s.type in _FUNCTION_TYPES or not (s.is_local or s.type)),
            key=lambda s: (s.address, not s.is_local, -len(s.name)),
        )

    def analyse(self, roots: Iterable[int], *, sweep: bool) -> Analysis:
        sections = {each.address: bytes(each.code or b"") for each in self.code}
        starts = [*roots, *(each.address for each in self.functions)]
        return Analysis(sections, starts, self._replaceable, sweep)

    def section_at(self, address: int) -> Section:
        return self.code[bisect.bisect(self.code, address, key=lambda each: each.address) - 1]

    def function_at(self, address: int) -> str:
        """Or the name of the section, where no symbol covers the address."""
        section = self.section_at(address)
        index = bisect.bisect(self.functions, address, key=lambda each: each.address)
        function = self.functions[index - 1] if index else None
        if not function or function.section is not section:
            return section.name
        return section.name if 0 < function.size <= address - function.address else function.name

    def _read_sections(self, elf: ElfTables) -> Iterator[Section]:
        free = _SECTION_GAP
        for name, each in zip(elf.section_names, elf.sections, strict=True):
            runs = each.sh_flags & SH_FLAGS.SHF_EXECINSTR and each.sh_type != "SHT_NOBITS"
            address = free if self.is_object else each.sh_addr
            code = self._code(elf.contents(each)) if runs else None
            yield Section(name, address, code, bool(each.sh_flags & SH_FLAGS.SHF_GROUP))
            free += each.sh_size + _SECTION_GAP if runs else 0
        for each in () if elf.sections else elf.segments:
            if each.p_type == "PT_LOAD" and each.p_flags & P_FLAGS.PF_X:
                data = elf.bytes_at(each.p_offset, each.p_filesz)
                yield Section("code", each.p_vaddr, self._code(data))

    def _code(self, data: bytes) -> bytearray:
        self._size += len(data)
        if self._size > _LARGEST_CODE:
            raise UsageError(f"{self._name} has more than {in_words(_LARGEST_CODE)} of code")
        return bytearray(data)

    def _read_symbols(self, elf: ElfTables) -> Iterator[Symbol]:
        for name, value, size, kind, is_local, index in elf.symbols:
            section = self._sections[index] if index else None
            base = section.address if section and self.is_object else 0
            yield Symbol(name, base + value, size, kind, is_local, section)

    def _bind(self, elf: ElfTables) -> None:
        tables = {each.sh_info: each for each in elf.sections if each.sh_type == "SHT_RELA"}
        for index, table in tables.items():
            section = self._sections[index]
            if not section.code:
                continue
            for offset, kind, number, addend in struct.iter_unpack("<QIIq", elf.contents(table)):
                symbol, place = self.symbols[number], section.address + offset
                if not section.holds(place):
                    raise ValueError("a relocation lies outside its section")
                is_code = symbol.section and symbol.section.code
                if kind in _RELATIVE_TYPES:
                    target = symbol.address + addend if is_code else 0
                    struct.pack_into("<i", section.code, offset, target - place)
                if kind not in _RELATIVE_TYPES or not symbol.is_local:
                    self._replaceable.add(place)
