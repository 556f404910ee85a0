"""The code of an executable, a shared library or an object file, ready for the analysis."""

import bisect
import io
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile

from seqct.harness.errors import UsageError
from seqct.mitigations.fence._analysis import Analysis

_FUNCTION_TYPES = (2, 10)  # STT_FUNC and STT_GNU_IFUNC.
_RELATIVE_TYPES = (2, 4)  # R_X86_64_PC32 and R_X86_64_PLT32.
_SECTION_GAP = 4096


@dataclass(frozen=True)
class Section:
    name: str
    address: int
    code: bytearray | None  # None unless it is executable.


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
        try:
            file = ELFFile(io.BytesIO(data))
            if file.elfclass != 64 or file["e_machine"] != "EM_X86_64":
                raise UsageError(f"{name} is not for x86-64")
            self.is_object: bool = file["e_type"] == "ET_REL"
            self._sections = list(self._read_sections(file))
            self.symbols = list(self._read_symbols(file))
            if self.is_object:
                self._bind(file)
        except UsageError:
            raise
        except (ELFError, ConstructError, struct.error, ValueError, OverflowError, IndexError) as e:
            raise UsageError(f"{name} is not a whole, valid ELF file: {e}") from None
        self.code = sorted((s for s in self._sections if s.code), key=lambda s: s.address)
        in_code = (each for each in self.symbols if each.section and each.section.code)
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

    def _read_sections(self, file: ELFFile) -> Iterator[Section]:
        free = _SECTION_GAP
        for each in file.iter_sections():
            runs = each["sh_flags"] & SH_FLAGS.SHF_EXECINSTR and each["sh_type"] != "SHT_NOBITS"
            address = free if self.is_object else each["sh_addr"]
            yield Section(each.name, address, _whole(each, each["sh_size"]) if runs else None)
            free += each["sh_size"] + _SECTION_GAP if runs else 0
        if not file.num_sections():
            for segment in file.iter_segments("PT_LOAD"):
                if segment["p_flags"] & P_FLAGS.PF_X:
                    yield Section("code", segment["p_vaddr"], _whole(segment, segment["p_filesz"]))

    def _read_symbols(self, file: ELFFile) -> Iterator[Symbol]:
        # pyelftools takes seconds over a listing that has a symbol for every statement.
        tables = [*file.iter_sections("SHT_SYMTAB"), *file.iter_sections("SHT_DYNSYM")]
        for table in tables[:1]:
            names = file.get_section(table["sh_link"]).data()
            for at, info, _, index, value, size in struct.iter_unpack("<IBBHQQ", table.data()):
                section = self._sections[index] if 0 < index < len(self._sections) else None
                base = section.address if section and self.is_object else 0
                name = names[at : names.index(0, at)].decode(errors="replace")
                yield Symbol(name, base + value, size, info & 15, info < 16, section)

    def _bind(self, file: ELFFile) -> None:
        for table in file.iter_sections("SHT_RELA"):
            section = self._sections[table["sh_info"]]
            if not section.code:
                continue
            for offset, kind, number, addend in struct.iter_unpack("<QIIq", table.data()):
                symbol, place = self.symbols[number], section.address + offset
                is_code = symbol.section and symbol.section.code
                if kind in _RELATIVE_TYPES:
                    target = symbol.address + addend if is_code else 0
                    struct.pack_into("<i", section.code, offset, target - place)
                if kind not in _RELATIVE_TYPES or not symbol.is_local:
                    self._replaceable.add(place)


def _whole(part: Any, size: int) -> bytearray:
    if size > part.stream.getbuffer().nbytes or len(data := part.data()) != size:
        raise ValueError("it is truncated")
    return bytearray(data)
