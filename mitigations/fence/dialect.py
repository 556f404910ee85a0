"""Writes instructions in the syntax that is in force."""

from dataclasses import dataclass, replace

from seqct.mitigations.fence.statements import Statement

_REGISTERS = (
    "rax",
    "rcx",
    "rdx",
    "rbx",
    "rsp",
    "rbp",
    "rsi",
    "rdi",
    *(f"r{n}" for n in range(8, 16)),
)
RCX, RSP, R11 = 1, 4, 11


@dataclass(frozen=True)
class Dialect:
    """The assembler's state at one statement."""

    intel: bool = False
    sigil: str = "%"
    unwinds: bool = False  # Inside .cfi_startproc.

    def following(self, statement: Statement) -> "Dialect":
        if statement.word in (".intel_syntax", ".att_syntax"):
            sigil = "" if statement.operands.lower() == "noprefix" else "%"
            return replace(self, intel=statement.word == ".intel_syntax", sigil=sigil)
        if statement.word in (".cfi_startproc", ".cfi_endproc"):
            return replace(self, unwinds=statement.word == ".cfi_startproc")
        return self

    def register(self, number: int) -> str:
        return self.sigil + _REGISTERS[number]

    def memory(self, base: str, offset: int) -> str:
        base = self.sigil + base
        return f"[{base}{offset:+}]" if self.intel else f"{offset}({base})"

    def binary(self, mnemonic: str, source: str, destination: str) -> str:
        operands = (destination, source) if self.intel else (source, destination)
        return f"{mnemonic} {', '.join(operands)}"

    def branch(self, mnemonic: str, number: int) -> str:
        return f"{mnemonic} {'' if self.intel else '*'}{self.register(number)}"

    def store(self, number: int, offset: int) -> str:
        return self.binary("mov", self.register(number), self.memory("rsp", offset))

    def load(self, offset: int, number: int) -> str:
        return self.binary("mov", self.memory("rsp", offset), self.register(number))

    def step(self, number: int, distance: int) -> str:
        """An addition that leaves the flags alone."""
        return self.binary("lea", self.memory(_REGISTERS[number], distance), self.register(number))
