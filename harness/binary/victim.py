"""A target's binary, started and ready to run."""

import fnmatch
import functools
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from seqct.harness import engine
from seqct.harness.binary.elf import Elf
from seqct.harness.binary.elf_tables import STT_FUNC, STT_TLS
from seqct.harness.binary.inputs import InputName
from seqct.harness.binary.process import Module, Process, span
from seqct.harness.binary.source_lines import Frame
from seqct.harness.binary.target import Target
from seqct.harness.results.result import Finding, Location
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import in_words
from seqct.harness.support.summary import printable

_LARGEST_INPUT = 16 << 20
_INPUT_LIMIT = f"the limit for all inputs together is {in_words(_LARGEST_INPUT)}"
# glibc draws this from the kernel. In a static executable, only its name tells it from a key.
_ALLOCATORS_KEY = "tcache_key"
_LINES_OF_OUTPUT = 3
_CODE_AROUND = 64  # Bytes whose lines a listing is likely to want next.


def _extent(slot: engine.Slot) -> range:
    return range(slot["address"], slot["address"] + slot["size"])


def _overlap(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop


class NeverCalled(UsageError):
    """The program exits before it calls the entry function."""


class Victim:
    """`program` is the engine's Program, unless start-up failed with `problem`."""

    def __init__(
        self,
        target: Target,
        seed: int,
        callees_are_crypto: bool = True,
        arguments: Sequence[str] = (),
        values: Mapping[str, int] = {},
        cpu: str = "",
    ) -> None:
        self.target = target
        self.cpu = cpu or next(iter(target.cpu), "")
        self._elf = elf = Elf(target.elf)
        self.process = Process(elf)
        self.program: engine.Program = {}
        self.problem: Finding | None = None

        # Where the parts of start-up's randomness begin that the entry function reads.
        self.generators: list[int] = []
        self.random_data: list[int] = []

        size = sum(
            len(self.buffer(text)) for text in {*target.secret, *target.bystander, *target.public}
        )
        if size > _LARGEST_INPUT:
            raise UsageError(f"the inputs have {size} bytes, and {_INPUT_LIMIT}")
        started = self._start(self._boot(self._entry(arguments), arguments))
        # The secrets that start-up read before they were fresh, and what it made of them.
        self.read_early: list[str] = []
        self.derived = started["derived"]
        self._targets = started["targets"]
        chosen = (
            [extent for pattern in target.crypto for extent in self._functions(pattern)]
            if self.program
            else []
        )
        if not self.program:
            self.problem = self._failed_start(started)
            return
        self.read_early = list(dict.fromkeys(map(self.secret_name, started["read_early"])))
        if target.entry == "main":
            self.program["calls"]["resume"] = 0  # Nothing calls it again.
        self.program["slots"] += self._slots()
        self.set_values(values)
        public_randomness = target.public_randomness or self.process.has_valgrind_marks()
        self.program["secret_randomness"] = not public_randomness
        if started["random"] and not public_randomness:
            self._make_generators_secret(started)
        self.program["crypto"] = self._crypto(chosen, seed, callees_are_crypto)

    def survey(self, seed: int) -> engine.Survey:
        terrain: engine.Terrain = {"seed": seed, "objects": self.objects, "targets": self._targets}
        return engine.survey(self.program, terrain | {"software_only": self.target.software_only})

    @functools.cached_property
    def objects(self) -> list[engine.Range]:
        """The variables, and the marked buffers that lie in none."""
        base = self.process.main.base
        known = [
            range(base + each.address, base + each.address + each.size)
            for each in self._elf.objects
        ]
        disjoint: list[range] = []
        for each in sorted(
            [*known, *map(_extent, self.program["slots"])], key=lambda r: (r.start, -r.stop)
        ):
            if not disjoint or each.start >= disjoint[-1].stop:
                disjoint.append(each)
        return list(map(span, disjoint))

    def set_values(self, values: Mapping[str, int]) -> None:
        """Gives each of these symbols its value on reaching the entry function."""
        for name, value in values.items():
            buffer = self.buffer(name)
            if any(_overlap(buffer, _extent(slot)) for slot in self.program["slots"]):
                raise UsageError(f"'{name}' cannot be both an input and fixed by a mode")
            try:
                data = value.to_bytes(len(buffer), "little", signed=value < 0)
            except OverflowError:
                raise UsageError(f"{value} does not fit in '{name}'") from None
            self.program["contents"].append({"address": buffer.start, "bytes": data})

    def buffer(self, text: str) -> range:
        """The run-time addresses of SYMBOL[+OFFSET][:BYTES]."""
        given = InputName.parse(text)
        name, symbol = given.symbol, self._elf.symbol(given.symbol)
        size = symbol.size - given.offset if given.size is None else given.size
        if symbol.type == STT_FUNC:
            raise UsageError(f"'{name}' is a function, not data")
        if given.size is None and not symbol.size:
            raise UsageError(f"the symbol '{name}' has no size: write {name}:BYTES")
        if given.offset < 0 or given.offset >= symbol.size > 0:
            raise UsageError(f"'{text}' starts outside '{name}', which has {symbol.size} bytes")
        if size <= 0:
            raise UsageError(f"'{text}' must have at least one byte")
        if size > _LARGEST_INPUT or given.offset + size > symbol.size > 0:
            limit = _INPUT_LIMIT if size > _LARGEST_INPUT else f"'{name}' has {symbol.size}"
            raise UsageError(f"'{text}' asks for {size} bytes, and {limit}")
        base, start = self.process.main.base, symbol.address + given.offset
        if symbol.type == STT_TLS:
            base = self.program.get("registers", {}).get("fs_base", 0) - self._elf.thread_local_size
            base %= 1 << 63  # Until start-up has set the thread's base, any address will do.
        elif not self.process.module_at(base + start + size - 1):
            raise UsageError(f"'{text}' reaches beyond the program's memory")
        return range(base + start, base + start + size)

    def name_of(self, pc: int) -> tuple[str, str]:
        """Its address in its file, and its function."""
        module = self.process.module_at(pc)
        if not module:
            return hex(pc), "unmapped memory"
        function = module.elf.function_at(pc - module.base)
        return hex(pc - module.base), function.name if function else module.elf.path.name

    def look_up(self, pcs: Iterable[int]) -> None:
        """Gets the source lines of many addresses at once, for later."""
        wanted: dict[Module, list[int]] = {}
        for pc in set(pcs):
            if module := self.process.module_at(pc):
                start = self.function_start(pc)
                around = [start, *range(max(start, pc - _CODE_AROUND), pc + _CODE_AROUND)]
                wanted.setdefault(module, []).extend(each - module.base for each in around)
        for module, addresses in wanted.items():
            module.elf.lines.look_up(addresses)

    def frames_at(self, pc: int) -> list[Frame]:
        module = self.process.module_at(pc)
        return module.elf.lines.at(pc - module.base) if module else []

    def locate(self, pc: int, instruction: str, _crypto: bool = False) -> Location:
        address, name = self.name_of(pc)
        if not (frames := self.frames_at(pc)):
            return Location(address, name, instruction)
        module = self.process.module_at(pc)
        # Without a symbol or a line, addr2line only guesses at the function.
        has_symbol = module and module.elf.function_at(pc - module.base)
        if name.startswith(("_Z", "_R")) or (not has_symbol and frames[-1].line):
            name = frames[-1].function
        return Location(address, name, instruction, frames[0].file, frames[0].line)

    def callers_of(self, pc: int, calls: Sequence[int]) -> list[Location]:
        """The frames around the innermost one at `pc`, inlined or not."""
        callers = []
        for at in (pc, *calls):
            place = self.locate(at, "")
            inlined = [
                Location(place.address, frame.function, "", frame.file, frame.line)
                for frame in self.frames_at(at)
                if frame.line
            ]
            frames = (
                [*inlined[:-1], replace(inlined[-1], function=place.function)]
                if inlined
                else [place]
            )
            callers += frames[at == pc :]
        return callers

    def function_start(self, pc: int) -> int:
        module = self.process.module_at(pc)
        function = module and module.elf.function_at(pc - module.base)
        return module.base + function.address if module and function else pc

    def data_name(self, address: int) -> str:
        offset = address - self.process.main.base
        symbol = self._elf.data_at(offset) or self._elf.function_at(offset)
        return f"{symbol.name}+{offset - symbol.address:#x}" if symbol else hex(address)

    def secret_name(self, address: int) -> str:
        return self.secret_names.get(address) or f"marked at {self.data_name(address)}"

    @functools.cached_property
    def secret_names(self) -> dict[int, str]:
        return {
            self.buffer(text).start: f"'{text}'"
            for text in (*self.target.secret, *self.target.bystander)
        }

    def _entry(self, arguments: Sequence[str]) -> int:
        """A library's function has its address only once the loader has run."""
        name, main = self.target.entry, self.process.main
        # What the program opens itself shows only if it runs to its end.
        for stop in (main.base + main.elf.entry, 0) if main.elf.interpreter else ():
            if not any(each.elf.has(name) for each in self.process.modules):
                self.process.set_libraries(
                    engine.start_up(self._boot(stop, arguments))["libraries"]
                )
        module = next((each for each in self.process.modules if each.elf.has(name)), main)
        address = module.elf.symbol(name).address
        if not module.elf.function_at(address):
            raise UsageError(f"the entry '{name}' is not a function")
        return module.base + address

    def _boot(self, stop_at: int, arguments: Sequence[str]) -> engine.Boot:
        boot = self.process.boot(stop_at, self.target.max_instructions, arguments, self.cpu)
        for path in self.target.allow_read:
            if not os.access(path, os.R_OK):
                raise UsageError(f"cannot read {path}, which start-up is allowed to")
        boot["readable"] = [os.fsencode(each.resolve()) for each in self.target.allow_read]
        base = self.process.main.base
        boot["process"]["runtime_data"] = [
            span(range(base + each.address, base + each.address + each.size))
            for each in self._elf.objects
            if each.name == _ALLOCATORS_KEY and not each.is_global
        ][:1]
        return boot

    def _start(self, boot: engine.Boot) -> engine.Started:
        def secrets() -> list[engine.Range]:
            return [span(self.buffer(text)) for text in self.target.secret]

        watched = secrets()
        started = engine.start_up(boot | {"secrets": watched})
        self.process.set_libraries(started["libraries"])
        if started["ending"]["kind"] == "finished":
            self.program = started["program"]
        # A thread-local secret has its address only once the program has started.
        if secrets() != watched:
            started = engine.start_up(boot | {"secrets": secrets()})
        return started

    def _failed_start(self, started: engine.Started) -> Finding:
        entry, ending = self.target.entry, started["ending"]
        printed = (
            started["output"].decode(errors="replace").strip().splitlines()[-_LINES_OF_OUTPUT:]
        )
        told = f". It printed: {printable(' '.join(printed))}" if printed else ""
        if refused := ", ".join(printable(os.fsdecode(each)) for each in started["refused_files"]):
            told += f". It was not let read {refused}: see --allow-read"
        if ending["detail"].startswith("the program exited"):
            hint = ": was it inlined?" if ending["detail"].endswith(" 0") else ""
            raise NeverCalled(f"{ending['detail']} without calling '{entry}'{hint}{told}")
        detail = f"{ending['detail']}, before '{entry}' was called{told}"
        return Finding.of_ending(ending | {"detail": detail}, self.locate)

    def _slots(self) -> list[engine.Slot]:
        slots: list[tuple[str, engine.Slot]] = []
        for kind in ("secret", "bystander", "public"):
            for text in dict.fromkeys(getattr(self.target, kind)):
                buffer = self.buffer(text)
                bounds = InputName.parse(text).bounds(len(buffer))
                if bounds and kind != "public":
                    raise UsageError(f"only a public input has bounds, and '{text}' is a {kind}")
                slot: engine.Slot = {
                    "address": buffer.start,
                    "size": len(buffer),
                    "secrecy": "public" if kind == "public" else "secret",
                    "in_register": False,
                    "lasting": True,
                    "bystander": kind == "bystander",
                    "bounds": bounds,
                }
                slots.append((text, slot))
        for (one, first), (other, second) in itertools.pairwise(
            sorted(slots, key=lambda each: each[1]["address"])
        ):
            if _overlap(_extent(first), _extent(second)):
                raise UsageError(f"the inputs '{one}' and '{other}' overlap")
        for (text, slot), mark in itertools.product(slots, self.program["slots"]):
            if slot["secrecy"] != mark["secrecy"] and _overlap(_extent(slot), _extent(mark)):
                raise UsageError(
                    f"'{text}' is given as {slot['secrecy']}, and marked as {mark['secrecy']}"
                )
        return [slot for _, slot in slots]

    def _make_generators_secret(self, started: engine.Started) -> None:
        seeded = engine.find_generators(self.program, started["random"], started["drawn"])
        self.generators = [each["begin"] for each in seeded["generators"]]
        self.random_data = [each["begin"] for each in seeded["data"]]
        for each in seeded["generators"]:
            size = each["end"] - each["begin"]
            self.program["slots"].append(
                {
                    "address": each["begin"],
                    "size": size,
                    "secrecy": "secret",
                    "in_register": False,
                    "bystander": True,
                }
            )

    def _functions(self, pattern: str) -> list[engine.Range]:
        extents = [
            span(range(module.base + each.address, module.base + each.address + each.size))
            for module in self.process.modules
            for each in module.elf.functions
            if fnmatch.fnmatchcase(each.name, pattern)
        ]
        if not extents:
            raise UsageError(
                f"the crypto pattern '{pattern}' matches no function in {self._elf.path}"
            )
        return extents

    def _crypto(
        self, chosen: list[engine.Range], seed: int, with_callees: bool
    ) -> list[engine.Range]:
        if not self.target.crypto:
            # Data may yet become code.
            chosen = [each["range"] for each in self.program["regions"]]
        elif with_callees:
            chosen = engine.find_crypto(self.program, self._functions("*"), chosen, seed)
        return engine.merged(chosen)
