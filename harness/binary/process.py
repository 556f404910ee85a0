"""Lays out an executable as Linux would, for the engine to start."""

import itertools
import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seqct.harness import engine
from seqct.harness.binary.elf import Elf
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import LARGEST_FILE, in_words

_PAGE = 4096
_RSP = 4
_PIE_BASE = 0x5555_5555_4000
_INTERPRETER_BASE = 0x7F00_0000_0000
_BRK = range(0x6000_0000_0000, 0x6000_0000_0000 + (256 << 20))
_MAPPINGS = range(0x6100_0000_0000, 0x6100_0000_0000 + (256 << 20))
_STACK = range(0x7FFF_0000_0000 - (8 << 20), 0x7FFF_0000_0000)
_MOST_LIBRARIES = 64
_LIBRARY_FOLDER = "/lib"
_HOST_FOLDERS = ("/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib")


@dataclass(frozen=True)
class Module:
    elf: Elf
    base: int


def span(addresses: range) -> engine.Range:
    return {"begin": addresses.start, "end": addresses.stop}


class Process:
    def __init__(self, elf: Elf) -> None:
        self.main = Module(elf, _PIE_BASE if elf.relocatable else 0)
        self.modules = [self.main]
        self._libraries: dict[str, Elf] = {}
        if elf.interpreter:
            self.modules.append(Module(Elf(Path(elf.interpreter)), _INTERPRETER_BASE))
            self._find_libraries(elf)
        elif elf.needed or not elf.entry:
            raise UsageError(f"{elf.path} is a shared library: check a program that calls it")

    def _find_libraries(self, user: Elf) -> None:
        origin = str(user.path.resolve().parent)
        folders = [
            each.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
            for each in user.search_path
        ]
        folders += [*filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")), *_HOST_FOLDERS]
        for name in user.needed:
            simulated = name if "/" in name else f"{_LIBRARY_FOLDER}/{name}"
            if simulated in self._libraries:
                continue
            candidates = [Path(name)] if "/" in name else [Path(each, name) for each in folders]
            path = next(filter(os.path.isfile, candidates), None)
            if not name.isprintable():
                raise UsageError(f"{user.path} needs a library whose name is not text: {name!r}")
            if not path:
                raise UsageError(f"{user.path} needs {name}: add its folder to LD_LIBRARY_PATH")
            self._libraries[simulated] = library = Elf(path)
            size = sum(len(each.data) for each in self._libraries.values())
            if len(self._libraries) > _MOST_LIBRARIES or size > LARGEST_FILE:
                limit = f"{_MOST_LIBRARIES} libraries or {in_words(LARGEST_FILE)} of them"
                raise UsageError(f"{self.main.elf.path} needs more than {limit}")
            self._find_libraries(library)

    def boot(self, stop_at: int, instruction_limit: int, arguments: Sequence[str]) -> engine.Boot:
        stack_pointer, stack = self._stack(arguments)
        general = [stack_pointer if number == _RSP else 0 for number in range(16)]
        contents: list[engine.Contents] = [
            {"address": module.base + segment.address, "bytes": segment.data}
            for module in self.modules
            for segment in module.elf.segments
        ]
        first = self.modules[-1]
        process: engine.Program = {
            "regions": self._regions(),
            "contents": [*contents, {"address": stack_pointer, "bytes": stack}],
            "registers": {"general": general, "pc": first.base + first.elf.entry},
            "heap": {"brk": span(_BRK), "mappings": span(_MAPPINGS)},
            "exit": stop_at,
            "instruction_limit": instruction_limit,
        }
        return {"process": process, "files": {n: elf.data for n, elf in self._libraries.items()}}

    def add_libraries(self, load_addresses: dict[str, int]) -> None:
        self.modules += [Module(self._libraries[n], base) for n, base in load_addresses.items()]

    def module_at(self, pc: int) -> Module | None:
        for module in self.modules:
            if any(0 <= pc - module.base - s.address < s.size for s in module.elf.segments):
                return module
        return None

    def _regions(self) -> list[engine.Region]:
        wanted = [(area, True, False) for area in (_BRK, _MAPPINGS, _STACK)]
        for module in self.modules:
            for segment in module.elf.segments:
                begin = module.base + segment.address
                end = begin + segment.size
                pages = range(begin - begin % _PAGE, end + -end % _PAGE)
                wanted.append((pages, segment.writable, segment.executable))
        # A page that two segments share has the permissions of both.
        edges = sorted({edge for pages, _, _ in wanted for edge in (pages.start, pages.stop)})
        return [
            {
                "range": span(range(begin, end)),
                "writable": any(writable for _, writable, _ in owners),
                "executable": any(executable for _, _, executable in owners),
            }
            for begin, end in itertools.pairwise(edges)
            if (owners := [each for each in wanted if begin in each[0]])
        ]

    def _stack(self, arguments: Sequence[str]) -> tuple[int, bytes]:
        # Binding at start-up keeps the dynamic loader out of the observed function.
        variables = ["LD_BIND_NOW=1", f"LD_LIBRARY_PATH={_LIBRARY_FOLDER}"]
        texts = [os.fsencode(text) + b"\0" for text in ("victim", *arguments, *variables)]
        strings = (_STACK.stop - _PAGE - sum(map(len, texts))) & -_PAGE
        pointers = list(itertools.accumulate(map(len, texts[:-1]), initial=strings))
        argv, environment = pointers[: -len(variables)], pointers[-len(variables) :]
        elf, base = self.main.elf, self.main.base
        auxiliary = {
            3: base + elf.header_address,  # AT_PHDR
            4: 56,  # AT_PHENT
            5: elf.header_count,  # AT_PHNUM
            6: _PAGE,  # AT_PAGESZ
            7: _INTERPRETER_BASE if elf.interpreter else 0,  # AT_BASE
            9: base + elf.entry,  # AT_ENTRY
            23: 0,  # AT_SECURE
            25: environment[0],  # AT_RANDOM: any sixteen bytes will do.
            0: 0,
        }
        words = [len(argv), *argv, 0, *environment, 0, *itertools.chain(*auxiliary.items())]
        words += [0] * (len(words) % 2)
        table = struct.pack(f"<{len(words)}Q", *words)
        return strings - len(table), table + b"".join(texts)
