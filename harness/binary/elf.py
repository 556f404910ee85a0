"""An x86-64 executable or shared library: its segments, symbols and source lines."""

import bisect
import functools
import itertools
import os
import re
import struct
from dataclasses import dataclass, replace
from pathlib import Path

from elftools.elf.constants import P_FLAGS

from seqct.harness.binary.elf_tables import STT_NOTYPE, STT_OBJECT, STT_TLS, ElfTables, Header
from seqct.harness.binary.source_lines import SourceLines
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import in_words, read_file

_LARGEST_IMAGE = 4 << 30
_DT_NEEDED = 1


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int
    size: int
    type: int  # STT_FUNC and so on.
    is_global: bool


@dataclass(frozen=True)
class Segment:
    address: int
    size: int
    data: bytes
    writable: bool
    executable: bool


def _holding(symbols: list[Symbol], address: int) -> Symbol | None:
    index = bisect.bisect(symbols, address, key=lambda each: each.address)
    return (
        symbols[index - 1]
        if index and address < symbols[index - 1].address + symbols[index - 1].size
        else None
    )


class Elf:
    """Addresses are those of the file, before it is loaded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if os.access(path, os.F_OK) and not path.is_file():
            raise UsageError(f"{path} is not a regular file")
        self.data = read_file(path)
        self._tables = tables = ElfTables(self.data, path)
        if tables.file["e_type"] not in ("ET_EXEC", "ET_DYN"):
            raise UsageError(f"{path} is not an executable: link it with a main function")
        self.relocatable: bool = tables.file["e_type"] == "ET_DYN"
        self.entry: int = tables.file["e_entry"]
        self.header_count = len(tables.segments)
        self.header_address = self.thread_local_size = 0
        self.segments: list[Segment] = []
        self.interpreter: str | None = None
        self.needs_libraries = False
        self.lines = SourceLines(path)
        with tables.parsing():
            # The others refer to what is loaded.
            for header in sorted(tables.segments, key=lambda each: each.p_type != "PT_LOAD"):
                self._read_segment(header)
            if not self.segments or self.entry >= _LARGEST_IMAGE:
                raise ValueError("it has nothing to run")

    def _read_segment(self, header: Header) -> None:
        data = self._tables.bytes_at(header.p_offset, header.p_filesz)
        if header.p_type == "PT_LOAD" and header.p_memsz:
            self._load(header, data)
        elif header.p_type == "PT_INTERP":
            self.interpreter = os.fsdecode(self._tables.string(data, 0))
        elif header.p_type == "PT_TLS":
            self.thread_local_size = header.p_memsz + -header.p_memsz % max(header.p_align, 1)
        elif header.p_type == "PT_DYNAMIC":
            tags = itertools.takewhile(bool, (tag for tag, _ in struct.iter_unpack("<qQ", data)))
            self.needs_libraries = _DT_NEEDED in tags

    def _load(self, header: Header, data: bytes) -> None:
        address, size = header.p_vaddr, header.p_memsz
        if address + size > _LARGEST_IMAGE:
            raise UsageError(f"{self.path} has a segment beyond {in_words(_LARGEST_IMAGE)}")
        loaded = len(data) + sum(len(each.data) for each in self.segments)
        if len(data) > size or loaded > 2 * len(self.data):
            raise ValueError("its segments hold too much")
        permissions = bool(header.p_flags & P_FLAGS.PF_W), bool(header.p_flags & P_FLAGS.PF_X)
        self.segments.append(Segment(address, size, data, *permissions))
        if 0 <= (offset := self._tables.file["e_phoff"] - header.p_offset) < len(data):
            self.header_address = address + offset

    @functools.cached_property
    def symbols(self) -> list[Symbol]:
        return [
            Symbol(each.name, each.value, each.size, each.type, not each.is_local)
            for each in self._tables.symbols
            if each.name and each.section and each.value + each.size <= _LARGEST_IMAGE
        ]

    def section(self, name: str) -> bytes | None:
        section = self._tables.section(name)
        return self._tables.contents(section) if section else None

    @functools.cached_property
    def _by_name(self) -> dict[str, dict[int, Symbol]]:
        by_name: dict[str, dict[int, Symbol]] = {}
        for each in self.symbols:
            by_name.setdefault(each.name, {})[each.address] = each
        return by_name

    def _called(self, name: str) -> dict[int, Symbol]:
        """By its symbol, or else as C++ or Rust source writes it."""
        if name in self._by_name or not name:
            return self._by_name.get(name, {})
        path = "L?".join(f"{len(part)}{re.escape(part)}" for part in name.split("::"))
        mangled = re.compile(
            rf"_ZL?{path}(?!\d).*|_ZNK?{path}E.*|_ZN(.*\D)?{path}17h\w{{16}}E|_R.*\D{path}"
        )
        return {
            each.address: each
            for each in self.symbols
            if each.name[:2] in ("_Z", "_R") and mangled.fullmatch(each.name)
        }

    def has(self, name: str) -> bool:
        return bool(self._called(name))

    def symbol(self, name: str) -> Symbol:
        if not (matches := self._called(name)):
            hint = "" if self._tables.section_of_type("SHT_SYMTAB") else ", which is stripped"
            raise UsageError(f"no symbol '{name}' in {self.path}{hint}")
        # The C library has static symbols with names as common as `key`.
        best = [each for each in matches.values() if each.is_global] or list(matches.values())
        if len(best) > 1:
            raise UsageError(f"{self.path} has {len(best)} static symbols called '{name}'")
        return best[0]

    @functools.cached_property
    def functions(self) -> list[Symbol]:
        """By address. A label without a size, as in plain assembly, reaches to the next symbol."""
        code = [(s.address, s.address + s.size) for s in self.segments if s.executable]
        named = [s for s in self.symbols if any(begin <= s.address < end for begin, end in code)]
        starts = sorted({each.address for each in named} | {end for _, end in code})
        sized = [each for each in named if each.size and each.type != STT_TLS]
        covered = sorted((each.address, each.address + each.size) for each in sized)
        reach = list(itertools.accumulate((end for _, end in covered), max))
        for each in named:
            before = bisect.bisect(covered, (each.address + 1,))
            if not each.size and not (before and reach[before - 1] > each.address):
                size = starts[bisect.bisect(starts, each.address)] - each.address
                sized.append(replace(each, size=size))
        # Of several names for one function, the last is the plainest.
        return sorted(sized, key=lambda s: (s.address, s.is_global, -len(s.name)))

    @functools.cached_property
    def objects(self) -> list[Symbol]:
        objects = (
            each for each in self.symbols if each.size and each.type in (STT_OBJECT, STT_NOTYPE)
        )
        return sorted(objects, key=lambda each: each.address)

    def function_at(self, address: int) -> Symbol | None:
        return _holding(self.functions, address)

    def data_at(self, address: int) -> Symbol | None:
        return _holding(self.objects, address)
