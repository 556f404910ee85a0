"""An x86-64 ELF file: its segments, symbols and source lines."""

import bisect
import functools
import io
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.constants import P_FLAGS
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from seqct.harness.errors import UsageError
from seqct.harness.options import read_file

LARGEST_FILE = 512 << 20
LARGEST_IMAGE = 4 << 30


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int
    size: int
    kind: str  # STT_FUNC, STT_OBJECT, STT_TLS and so on.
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
        if path.exists() and not (path.is_file() and path.stat().st_size <= LARGEST_FILE):
            raise UsageError(f"{path} is not a regular file of at most {LARGEST_FILE >> 20} MiB")
        self.data = read_file(path)
        with self._parsing():
            self._file = file = ELFFile(io.BytesIO(self.data))
            if file.elfclass != 64 or file["e_machine"] != "EM_X86_64":
                found = f"{file.elfclass}-bit {file.get_machine_arch()}"
                raise UsageError(f"{path} is for {found}, and seqct runs only x86-64")
            if file["e_type"] not in ("ET_EXEC", "ET_DYN"):
                raise UsageError(f"{path} is not an executable: link it with a main function")
            if file["e_shoff"] + file["e_shnum"] * file["e_shentsize"] > len(self.data):
                raise UsageError(f"{path} is truncated")
            self.relocatable: bool = file["e_type"] == "ET_DYN"
            self.entry: int = file["e_entry"]
            self.header_count: int = file["e_phnum"]
            self._read_segments()

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except (ELFError, ConstructError, ValueError, OverflowError, AssertionError) as error:
            raise UsageError(f"{self.path} is not a whole, valid ELF file: {error}") from None

    def _read_segments(self) -> None:
        self.segments: list[Segment] = []
        self.interpreter: str | None = None
        self.needed: list[str] = []
        self.search_path: list[str] = []
        self.thread_local_size = 0
        self.header_address = 0
        for segment in self._file.iter_segments():
            if segment["p_offset"] + segment["p_filesz"] > len(self.data):
                raise UsageError(f"{self.path} is truncated")
            if segment["p_type"] == "PT_LOAD" and segment["p_memsz"]:
                address, size, flags = segment["p_vaddr"], segment["p_memsz"], segment["p_flags"]
                if address + size > LARGEST_IMAGE or segment["p_filesz"] > size:
                    raise UsageError(f"{self.path} has a segment beyond {LARGEST_IMAGE >> 30} GiB")
                permissions = bool(flags & P_FLAGS.PF_W), bool(flags & P_FLAGS.PF_X)
                self.segments.append(Segment(address, size, segment.data(), *permissions))
                if (
                    0
                    <= (offset := self._file["e_phoff"] - segment["p_offset"])
                    < segment["p_filesz"]
                ):
                    self.header_address = address + offset
            elif segment["p_type"] == "PT_INTERP":
                self.interpreter = segment.data().rstrip(b"\0").decode()
            elif segment["p_type"] == "PT_TLS":
                self.thread_local_size = segment["p_memsz"] + -segment["p_memsz"] % max(
                    segment["p_align"], 1
                )
            elif isinstance(segment, DynamicSegment):
                for tag in segment.iter_tags():
                    self.needed += [tag.needed] if hasattr(tag, "needed") else []
                    paths = getattr(tag, "runpath", None) or getattr(tag, "rpath", None)
                    self.search_path += paths.split(":") if paths else []
        if not self.segments:
            raise UsageError(f"{self.path} has nothing to load")

    @functools.cached_property
    def symbols(self) -> list[Symbol]:
        with self._parsing():
            table = self._file.get_section_by_name(".symtab")
            table = table or self._file.get_section_by_name(".dynsym")
            if not isinstance(table, SymbolTableSection):
                return []
            return [
                Symbol(
                    each.name,
                    each["st_value"],
                    each["st_size"],
                    each["st_info"]["type"],
                    each["st_info"]["bind"] != "STB_LOCAL",
                )
                for each in table.iter_symbols()
                if each.name and each["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS")
            ]

    def section(self, name: str) -> bytes | None:
        with self._parsing():
            section = self._file.get_section_by_name(name)
            return section.data() if section else None

    def symbol(self, name: str) -> Symbol:
        matches = {each.address: each for each in self.symbols if each.name == name}
        if not matches:
            stripped = self._file.get_section_by_name(".symtab") is None
            hint = ", which is stripped" if stripped else ""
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
        sized = [each for each in named if each.size and each.kind != "STT_TLS"]
        covered = sorted((each.address, each.address + each.size) for each in sized)
        reach = list(itertools.accumulate((end for _, end in covered), max))
        for each in named:
            before = bisect.bisect(covered, (each.address + 1,))
            if not each.size and not (before and reach[before - 1] > each.address):
                size = starts[bisect.bisect(starts, each.address)] - each.address
                sized.append(Symbol(each.name, each.address, size, each.kind, each.is_global))
        # Of several names for one function, the last is the plainest.
        return sorted(sized, key=lambda s: (s.address, s.is_global, -len(s.name)))

    @functools.cached_property
    def _objects(self) -> list[Symbol]:
        objects = (
            each for each in self.symbols if each.size and each.kind in ("STT_OBJECT", "STT_NOTYPE")
        )
        return sorted(objects, key=lambda each: each.address)

    def function_at(self, address: int) -> Symbol | None:
        return _holding(self.functions, address)

    def data_at(self, address: int) -> Symbol | None:
        return _holding(self._objects, address)

    @functools.cache  # noqa: B019 (one Elf lives for one check)
    def _lines(self, unit_offset: int) -> list[tuple[int, int, str, int]]:
        unit = self._dwarf.get_CU_at(unit_offset)
        program = self._dwarf.line_program_for_CU(unit)
        states = [entry.state for entry in program.get_entries() if entry.state]
        first = 0 if program["version"] >= 5 else 1
        directories = [b""] * first + list(program["include_directory"])
        files = [
            str(Path(directories[each.dir_index].decode(), each.name.decode()))
            for each in program["file_entry"]
        ]
        return [
            (state.address, following.address, files[state.file - first], state.line)
            for state, following in itertools.pairwise(states)
            if not state.end_sequence
        ]

    @functools.cached_property
    def _dwarf(self):  # type: ignore[no-untyped-def]
        return self._file.get_dwarf_info()

    @functools.cached_property
    def _units(self) -> list[int]:
        if not self._file.get_section_by_name(".debug_line"):
            return []
        return [unit.cu_offset for unit in self._dwarf.iter_CUs()]

    def source_line(self, address: int) -> tuple[str, int] | tuple[None, None]:
        """Debug information that cannot be read costs a finding its line and nothing more."""
        try:
            for unit in self._units:
                for begin, end, file, line in self._lines(unit):
                    if begin <= address < end:
                        return file, line
        except Exception:  # pyelftools raises errors of every type on damaged DWARF.
            pass
        return None, None
