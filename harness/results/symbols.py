"""Names for the addresses of a program, and access to its memory."""

from typing import Protocol

from seqct.harness import engine
from seqct.harness.results.result import Location

_REGISTERS = [
    *("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"),
    *(f"r{number}" for number in range(8, 16)),
    *(f"xmm{number}" for number in range(16)),
    "flags",
]


class Symbols(Protocol):
    def locate(self, pc: int, instruction: str, crypto: bool, /) -> Location: ...

    def function_start(self, pc: int) -> int:
        """An address at or before `pc` where an instruction starts."""

    def data_name(self, address: int) -> str: ...


class Sandbox:
    """The symbols of a generated program."""

    def __init__(self) -> None:
        self.areas: dict[str, range] = {
            name: range(area["begin"], area["end"])
            for name, area in engine.catalogue()["sandbox"].items()
        }

    def locate(self, pc: int, instruction: str, crypto: bool) -> Location:
        return Location(hex(pc), "generated_crypto" if crypto else "generated_other", instruction)

    def function_start(self, pc: int) -> int:
        return self.areas["code"].start if pc in self.areas["code"] else pc

    def data_name(self, address: int) -> str:
        for name, area in self.areas.items():
            if address in area:
                return f"{name}+{address - area.start:#x}"
        return hex(address)


def register_name(number: int) -> str:
    return _REGISTERS[number]


def read_memory(program: engine.Program, begin: int, end: int) -> bytes:
    """What `program` holds there when it starts."""
    memory = bytearray(end - begin)
    for contents in program["contents"]:
        start, data = contents["address"], contents["bytes"]
        first, last = max(begin, start), min(end, start + len(data))
        if first < last:
            memory[first - begin : last - begin] = data[first - start : last - start]
    return bytes(memory)


def slot_values(program: engine.Program, data: bytes) -> list[tuple[engine.Slot, bytes]]:
    """Splits an input's bytes among the program's slots."""
    values, offset = [], 0
    for slot in program["slots"]:
        values.append((slot, data[offset : offset + slot["size"]]))
        offset += slot["size"]
    return values
