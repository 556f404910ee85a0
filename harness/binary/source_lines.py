"""The source line of an address, from an executable's DWARF."""

import bisect
import functools
import itertools
from pathlib import Path
from typing import Any, NamedTuple

from elftools.elf.constants import SH_FLAGS

from seqct.harness.binary.elf_tables import ElfTables
from seqct.harness.support.files import LARGEST_FILE


class _Row(NamedTuple):
    begin: int
    end: int
    file: str
    line: int


class SourceLines:
    """Debug information that cannot be read costs a finding its line and nothing more."""

    def __init__(self, tables: ElfTables) -> None:
        self._tables = tables
        self._rows: dict[int, list[_Row]] = {}

    def at(self, address: int) -> tuple[str, int] | tuple[None, None]:
        for number, (extent, unit) in enumerate(self._units):
            if extent and address not in extent:
                continue
            if number not in self._rows:
                self._rows[number] = _rows_of(unit)
            rows = self._rows[number]
            index = bisect.bisect(rows, address, key=lambda row: row.begin)
            if index and address < rows[index - 1].end:
                return rows[index - 1].file, rows[index - 1].line
        return None, None

    @functools.cached_property
    def _units(self) -> list[tuple[range | None, Any]]:
        try:
            if not self._tables.section(".debug_line") or not self._fits_in_memory():
                return []
            dwarf = self._tables.file.get_dwarf_info(relocate_dwarf_sections=False)
            return [(_extent_of(unit), unit) for unit in dwarf.iter_CUs()]
        except Exception:  # pyelftools raises errors of every type on damaged DWARF.
            return []

    def _fits_in_memory(self) -> bool:
        """Only the standard kind of compressed section is unpacked to a size that it states."""
        tables, size = self._tables, 0
        for name, each in zip(tables.section_names, tables.sections, strict=True):
            if name.startswith(".zdebug"):
                return False
            if each.sh_flags & SH_FLAGS.SHF_COMPRESSED:
                stated = int.from_bytes(tables.bytes_at(each.sh_offset + 8, 8), "little")
                size += stated or LARGEST_FILE + 1
            elif name.startswith((".debug", ".eh_frame")):
                size += each.sh_size
        return size <= LARGEST_FILE


def _extent_of(unit: Any) -> range | None:
    """None unless the unit's code is in one piece."""
    attributes = unit.get_top_DIE().attributes
    low, high = attributes.get("DW_AT_low_pc"), attributes.get("DW_AT_high_pc")
    if not low or not high or not high.form.startswith("DW_FORM_data"):
        return None
    return range(low.value, low.value + high.value)


def _rows_of(unit: Any) -> list[_Row]:
    try:
        program = unit.dwarfinfo.line_program_for_CU(unit)
        states = [entry.state for entry in program.get_entries() if entry.state]
        first = 0 if program["version"] >= 5 else 1
        directories = [b""] * first + list(program["include_directory"])
        files = [
            str(Path(directories[each.dir_index].decode(), each.name.decode()))
            for each in program["file_entry"]
        ]
        return sorted(
            _Row(state.address, following.address, files[state.file - first], state.line)
            for state, following in itertools.pairwise(states)
            if not state.end_sequence and state.address < following.address
        )
    except Exception:
        return []
