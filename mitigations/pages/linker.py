"""Links compiled blocks into images that run in a staging area, wherever that is mapped.

The area is a page of data with a page of code after it. Code refers to both by relative addresses
alone, and one that refers to anything else is refused. So it can touch no other page.
"""

import functools
import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_x64
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from seqct.mitigations.pages.layout import PAGE, UnstageableError, rounded_up

CONSTANTS = "seqct_constants"
_STACK_SLACK = 64  # For assembly that pushes.
_RELATIVE = (ENUM_RELOC_TYPE_x64["R_X86_64_PC32"], ENUM_RELOC_TYPE_x64["R_X86_64_PLT32"])


@dataclass(frozen=True)
class Image:
    code: bytes
    entries: list[int]  # Where each block starts.


@dataclass(frozen=True)
class _Reference:
    offset: int
    target: int | str  # A section of code, or the name of staged data.
    addend: int


class Linker:
    """`levels` name the blocks, and `staged` the variables that have a place in the data page.

    `frames` has each function's stack use. A function that the object file lacks is looked for with
    the prefix `seqct_own_`.
    """

    def __init__(
        self,
        elf: ELFFile,
        frames: Mapping[str, int],
        levels: Sequence[Sequence[str]],
        staged: Collection[str],
    ) -> None:
        self._elf, self._frames, self._levels, self._staged = elf, frames, levels, staged
        table = elf.get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        self._symbols = list(table.iter_symbols())
        named = [s for s in self._symbols if s["st_info"]["type"] in ("STT_FUNC", "STT_OBJECT")]
        self._named = {each.name.partition(".")[0]: each for each in named}
        self._contents: dict[int, list[str]] = {}
        for each in named:
            self._contents.setdefault(each["st_shndx"], []).append(each.name)
        self._relocations = {
            each["sh_info"]: each
            for each in elf.iter_sections()
            if isinstance(each, RelocationSection)
        }
        self._constant_offsets: dict[int, int] = {}
        self.constants = b""  # These are staged too, as CONSTANTS.
        self._references = functools.cache(self._read_references)
        depths = (self._stack_of(each) for level in levels for each in level)
        self.stack = max(depths, default=0) + _STACK_SLACK

    def images(self, places: Mapping[str, int]) -> list[Image]:
        return [image for level in self._levels for image in self._link(level, places)]

    def _stack_of(self, block: str) -> int:
        """A bound: all the frames of all that it calls."""
        names = (name for each in self._code_of([block]) for name in self._contents.get(each, ()))
        # gcc's report spells some names another way, such as those with an assembler name.
        largest = max(self._frames.values())
        return sum(self._frames.get(each.partition(".")[0], largest) for each in names)

    def _link(self, blocks: Sequence[str], places: Mapping[str, int]) -> list[Image]:
        """One image of all the blocks if they fit a page, and otherwise several."""
        offsets, code = {}, bytearray()
        for section in self._code_of(blocks):
            offsets[section] = PAGE + len(code)
            code += self._elf.get_section(section).data()
        if len(code) > PAGE and len(blocks) == 1:
            raise UnstageableError(
                f"one block has {len(code):,} bytes of code, which is over a page"
            )
        if len(code) > PAGE:
            halves = (blocks[: len(blocks) // 2], blocks[len(blocks) // 2 :])
            return [image for half in halves for image in self._link(half, places)]
        for section, start in offsets.items():
            for each in self._references(section):
                at = start + each.offset
                target = (
                    offsets[each.target] if isinstance(each.target, int) else places[each.target]
                )
                struct.pack_into("<i", code, at - PAGE, target + each.addend - at)
        return [Image(bytes(code), [offsets[self._named[n]["st_shndx"]] - PAGE for n in blocks])]

    def _code_of(self, blocks: Iterable[str]) -> list[int]:
        sections = [self._named[each]["st_shndx"] for each in blocks]
        for section in sections:
            targets = dict.fromkeys(each.target for each in self._references(section))
            sections += [each for each in targets if isinstance(each, int) and each not in sections]
        return sections

    def _read_references(self, section: int) -> list[_Reference]:
        found = []
        relocations = self._relocations.get(section)
        for each in relocations.iter_relocations() if relocations else ():
            symbol = self._symbols[each["r_info_sym"]]
            if symbol["st_shndx"] == "SHN_UNDEF":
                symbol = self._named.get(f"seqct_own_{symbol.name}", symbol)
            home, addend = symbol["st_shndx"], each["r_addend"]
            names = [symbol.name] if symbol.name else self._contents.get(home, [])
            if each["r_info_type"] not in _RELATIVE:
                raise UnstageableError(f"'{', '.join(names)}' has no fixed place to be staged in")
            if len(names) == 1 and names[0] in self._staged:
                found.append(_Reference(each["r_offset"], names[0], addend))
            elif not isinstance(home, int):
                raise UnstageableError(f"'{symbol.name}' is not defined here")
            elif self._elf.get_section(home)["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
                found.append(_Reference(each["r_offset"], home, addend + symbol["st_value"]))
            else:
                addend += self._constant(home) + symbol["st_value"]
                found.append(_Reference(each["r_offset"], CONSTANTS, addend))
        return found

    def _constant(self, index: int) -> int:
        """Where a section is among the constants."""
        if index not in self._constant_offsets:
            section = self._elf.get_section(index)
            if section["sh_flags"] & SH_FLAGS.SHF_WRITE or index in self._relocations:
                names = ", ".join(self._contents.get(index, [section.name]))
                raise UnstageableError(f"'{names}' cannot be copied to a staging area")
            self._constant_offsets[index] = len(self.constants)
            self.constants += section.data().ljust(rounded_up(section["sh_size"]), b"\0")
        return self._constant_offsets[index]
