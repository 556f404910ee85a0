"""Lays out an executable as Linux would, for the engine to start."""

import hashlib
import itertools
import os
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seqct.harness import engine
from seqct.harness.binary.elf import Elf
from seqct.harness.support.errors import UsageError

_PAGE = 4096
_RSP = 4
_PIE_BASE = 0x5555_5555_4000
_INTERPRETER_BASE = 0x7F00_0000_0000
_BRK = range(0x6000_0000_0000, 0x6000_0000_0000 + (256 << 20))
_MAPPINGS = range(0x6100_0000_0000, 0x6100_0000_0000 + (256 << 20))
_STACK = range(0x7FFF_0000_0000 - (8 << 20), 0x7FFF_0000_0000)
_FIRST_NANOSECOND = 10**9  # Go's runtime takes 0 for a broken clock.
_GO_BUILD_INFORMATION = b"\xff Go buildinf:"
# See machine/requests.cc.
_CLIENT_REQUEST = bytes.fromhex("48c1c703 48c1c70d 48c1c73d 48c1c733 4887db")
_MAKE_UNDEFINED = (0x4D43_0001).to_bytes(4, "little")
_VENDORS = re.compile(b"Genu|ineI|cAMD")
_GLIBC_FILES = ("ld-linux", "libc.so")
_GLIBC_FUNCTIONS = ("__libc_start_main", "init_cpu_features", "__x86_init_cpu_features")
# The victim's own loader chooses its libraries, as it would on the host.
_FOR_THE_LOADER = ("LD_LIBRARY_PATH", "LD_PRELOAD")


@dataclass(frozen=True, eq=False)
class Module:
    elf: Elf
    base: int


def span(addresses: range) -> engine.Range:
    return {"begin": addresses.start, "end": addresses.stop}


class Process:
    def __init__(self, elf: Elf) -> None:
        self.main = Module(elf, _PIE_BASE if elf.relocatable else 0)
        self.modules = [self.main]
        if elf.interpreter:
            self.modules.append(Module(Elf(Path(elf.interpreter)), _INTERPRETER_BASE))
        elif elf.needs_libraries or not elf.entry:
            raise UsageError(f"{elf.path} is a shared library: check a program that calls it")
        self._mapped = list(self.modules)  # By the kernel.

    def boot(
        self, stop_at: int, instruction_limit: int, arguments: Sequence[str], cpu: str = ""
    ) -> engine.Boot:
        stack_pointer, stack = self._stack(arguments)
        general = [stack_pointer if number == _RSP else 0 for number in range(16)]
        contents: list[engine.Contents] = [
            {"address": module.base + segment.address, "bytes": segment.data}
            for module in self._mapped
            for segment in module.elf.segments
        ]
        first = self._mapped[-1]
        process: engine.Program = {
            "regions": self._regions(),
            "contents": [*contents, {"address": stack_pointer, "bytes": stack}],
            "registers": {"general": general, "pc": first.base + first.elf.entry},
            "heap": {"brk": span(_BRK), "mappings": span(_MAPPINGS)},
            "exit": stop_at,
            "instruction_limit": instruction_limit,
            "cpu": cpu,
            "clock": _FIRST_NANOSECOND,
        }
        return {
            "process": process,
            "executable": os.fsencode(self.main.elf.path.resolve()),
            "walks_its_stack": _GO_BUILD_INFORMATION in self.main.elf.data,
        }

    def has_valgrind_marks(self) -> bool:
        """Whether it tells Memcheck what is secret. Then nothing else is."""
        return any(
            each.executable and _CLIENT_REQUEST in each.data and _MAKE_UNDEFINED in module.elf.data
            for module in self.modules
            for each in module.elf.segments
        )

    def knows_vendors(self) -> bool:
        """Whether code outside glibc holds a part of a name that `cpuid` gives its vendor."""
        for module in self.modules:
            if module.elf.path.name.startswith(_GLIBC_FILES):
                continue
            for segment in module.elf.segments:
                for match in _VENDORS.finditer(segment.data):
                    function = module.elf.function_at(segment.address + match.start())
                    if not (function and function.name.startswith(_GLIBC_FUNCTIONS)):
                        return True
        return False

    def set_libraries(self, libraries: list[engine.Library]) -> None:
        known = {(each.elf.path, each.base): each for each in self.modules}
        places = ((Path(os.fsdecode(each["path"])), each["base"]) for each in libraries)
        loaded = [known.get(place) or Module(Elf(place[0]), place[1]) for place in places]
        self.modules = self._mapped + sorted(loaded, key=lambda each: each.elf.path.name)

    def library_hashes(self) -> dict[str, str]:
        return {
            str(each.elf.path.absolute()): hashlib.sha256(each.elf.data).hexdigest()
            for each in self.modules[1:]
        }

    def module_at(self, pc: int) -> Module | None:
        for module in self.modules:
            if any(0 <= pc - module.base - s.address < s.size for s in module.elf.segments):
                return module
        return None

    def _regions(self) -> list[engine.Region]:
        wanted = [(area, True, False) for area in (_BRK, _MAPPINGS, _STACK)]
        for module in self._mapped:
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
        variables = [
            "LD_BIND_NOW=1",
            *(f"{name}={os.environ.get(name, '')}" for name in _FOR_THE_LOADER),
        ]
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
