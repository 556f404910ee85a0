"""A target's binary, started and ready to run."""

import fnmatch
import functools
import hashlib
import itertools
from collections.abc import Mapping, Sequence
from typing import Literal

from seqct.harness import engine
from seqct.harness.binary.elf import Elf
from seqct.harness.binary.elf_tables import STT_FUNC, STT_TLS
from seqct.harness.binary.process import Process, span
from seqct.harness.binary.target import Target
from seqct.harness.results.result import Finding, Location
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import in_words

_LARGEST_INPUT = 16 << 20
_INPUT_LIMIT = f"the limit for all inputs together is {in_words(_LARGEST_INPUT)}"
_SECRET_MARK = bytes.fromhex("0f1f800200c75e")


def _extent(slot: engine.Slot) -> range:
    return range(slot["address"], slot["address"] + slot["size"])


def _overlap(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop


class Victim:
    """`program` is the engine's Program, unless start-up failed with `problem`."""

    def __init__(
        self,
        target: Target,
        seed: int,
        callees_are_crypto: bool = True,
        arguments: Sequence[str] = (),
        values: Mapping[str, int] = {},
    ) -> None:
        self.target = target
        self._elf = elf = Elf(target.elf)
        self.sha256 = hashlib.sha256(elf.data).hexdigest()
        self.process = Process(elf)
        self.program: engine.Program = {}
        self.problem: Finding | None = None

        entry = elf.symbol(target.entry).address
        if not elf.function_at(entry):
            raise UsageError(f"the entry '{target.entry}' is not a function")
        size = sum(len(self.buffer(text)) for text in {*target.secret, *target.public})
        if size > _LARGEST_INPUT:
            raise UsageError(f"the inputs have {size} bytes, and {_INPUT_LIMIT}")
        boot = self.process.boot(self.process.main.base + entry, target.max_instructions, arguments)
        started = self._start(boot)
        # The secrets that start-up read before they were fresh, and what it made of them.
        self.read_early: list[str] = []
        self.derived = started["derived"]
        self.process.add_libraries(started["load_addresses"])
        chosen = [extent for pattern in target.crypto for extent in self._functions(pattern)]
        if started["ending"]["kind"] != "finished":
            self.problem = self._failed_start(started["ending"])
            return
        self.read_early = list(dict.fromkeys(map(self.secret_name, started["read_early"])))
        self.program["slots"] += self._slots()
        self.set_values(values)
        self.program["crypto"] = self._crypto(chosen, seed, callees_are_crypto)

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

    def require_secret(self) -> None:
        marks = any(
            _SECRET_MARK in segment.data
            for module in self.process.modules
            for segment in module.elf.segments
        )
        if not self.target.secret and not marks:
            raise UsageError("nothing is secret: name a symbol with --secret")

    def buffer(self, text: str) -> range:
        """The run-time addresses of SYMBOL[:BYTES]."""
        name, colon, length = text.partition(":")
        symbol = self._elf.symbol(name)
        try:
            size = int(length, 0) if colon else symbol.size
        except ValueError:
            raise UsageError(f"in '{text}', '{length}' is not a number of bytes") from None
        if symbol.type == STT_FUNC:
            raise UsageError(f"'{name}' is a function, not data")
        if not colon and not size:
            raise UsageError(f"the symbol '{name}' has no size: write {name}:BYTES")
        if size <= 0:
            raise UsageError(f"'{text}' must have at least one byte")
        if size > min(symbol.size or _LARGEST_INPUT, _LARGEST_INPUT):
            limit = _INPUT_LIMIT if size > _LARGEST_INPUT else f"'{name}' has {symbol.size}"
            raise UsageError(f"'{text}' asks for {size} bytes, and {limit}")
        base = self.process.main.base
        if symbol.type == STT_TLS:
            base = self.program.get("registers", {}).get("fs_base", 0) - self._elf.thread_local_size
            base %= 1 << 63  # Until start-up has set the thread's base, any address will do.
        elif not self.process.module_at(base + symbol.address + size - 1):
            raise UsageError(f"'{text}' reaches beyond the program's memory")
        return range(base + symbol.address, base + symbol.address + size)

    def name_of(self, pc: int) -> tuple[str, str]:
        """Its address in its file, and its function."""
        module = self.process.module_at(pc)
        if not module:
            return hex(pc), "unmapped memory"
        function = module.elf.function_at(pc - module.base)
        return hex(pc - module.base), function.name if function else module.elf.path.name

    def locate(self, pc: int, instruction: str, _crypto: bool = False) -> Location:
        module = self.process.module_at(pc)
        source = module.elf.source_line(pc - module.base) if module else (None, None)
        return Location(*self.name_of(pc), instruction, *source)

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
        return {self.buffer(text).start: f"'{text}'" for text in self.target.secret}

    def _start(self, boot: engine.Boot) -> engine.Started:
        def secrets() -> list[engine.Range]:
            return [span(self.buffer(text)) for text in self.target.secret]

        watched = secrets()
        started = engine.start_up(boot | {"secrets": watched})
        if started["ending"]["kind"] == "finished":
            self.program = started["program"]
        # A thread-local secret has its address only once the program has started.
        if secrets() != watched:
            started = engine.start_up(boot | {"secrets": secrets()})
        return started

    def _failed_start(self, ending: engine.Ending) -> Finding:
        entry = self.target.entry
        if ending["detail"].startswith("the program exited"):
            raise UsageError(f"{ending['detail']} without calling '{entry}': was it inlined?")
        detail = f"{ending['detail']}, before '{entry}' was called"
        return Finding.of_ending(ending | {"detail": detail}, self.locate)

    def _slots(self) -> list[engine.Slot]:
        named: list[tuple[str, Literal["secret", "public"]]]
        named = [(text, "secret") for text in dict.fromkeys(self.target.secret)]
        named += [(text, "public") for text in dict.fromkeys(self.target.public)]
        buffers = [(self.buffer(text), text, secrecy) for text, secrecy in named]
        in_order = sorted(buffers, key=lambda each: each[0].start)
        for (first, one, _), (second, other, _) in itertools.pairwise(in_order):
            if _overlap(first, second):
                raise UsageError(f"the inputs '{one}' and '{other}' overlap")
        for (buffer, text, kind), mark in itertools.product(buffers, self.program["slots"]):
            if kind != mark["secrecy"] and _overlap(buffer, _extent(mark)):
                raise UsageError(f"'{text}' is given as {kind}, and marked as {mark['secrecy']}")
        return [
            {"address": buffer.start, "size": len(buffer), "secrecy": kind, "in_register": False}
            for buffer, _, kind in buffers
        ]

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
