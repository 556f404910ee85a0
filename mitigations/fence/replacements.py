"""Rewrites instructions that branch on what they load, so that a fence fits in between."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, replace

from seqct.mitigations.fence._analysis import Instruction, Kind
from seqct.mitigations.fence.jumps import Jumps
from seqct.mitigations.fence.listing import Edit, Listing
from seqct.mitigations.fence.statements import Statement
from seqct.mitigations.fence.verify import guarded_returns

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
_R11 = 11
_SCRATCH = (_R11, 10, 0, 1, 2, 6, 7, 8, 9)
_BELOW_RED_ZONE = 136
_BRANCH = re.compile(r"(?is)(?P<prefix>(?:notrack\s+)?)(?:bnd\s+)?(?:jmp|call)q?\b\s*\*?(?P<to>.+)")


@dataclass(frozen=True)
class _Dialect:
    """The assembler's state at one statement."""

    intel: bool = False
    sigil: str = "%"
    unwinds: bool = False  # Inside .cfi_startproc.

    def following(self, statement: Statement) -> "_Dialect":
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


class Replacements:
    """`edits` replace the instructions of `kinds`, and `counts` says how many of each."""

    def __init__(self, listing: Listing, kinds: set[Kind], *, guarded: bool) -> None:
        self._listing = listing
        self._guarded = guarded
        self._dialects: dict[int, _Dialect] = {}
        dialect = _Dialect()
        for each in listing.placed:
            dialect = self._dialects[each.statement.start] = dialect.following(each.statement)
        self._jumps = Jumps(listing)
        self._live = listing.analysis.live_after(self._jumps.targets())
        self._by_end = {each.end: each for each in listing.instructions}
        done = guarded_returns(listing.instructions) if guarded else set()
        chosen = [i for i in listing.instructions if i.kind in kinds and i.address not in done]
        self.counts = Counter(each.kind for each in chosen)
        self.edits = [self._replace(each) for each in chosen]
        if not guarded:
            self.edits += self._restore_after_calls()

    def _statements(self, instruction: Instruction) -> tuple[list[Statement], _Dialect]:
        statements = self._listing.statements_of(instruction)
        # Anything else between a prefix and its instruction would be lost with them.
        between = (self._listing.source[a.end : b.start] for a, b in itertools.pairwise(statements))
        if not statements or any(text.strip("; \t\r\n") for text in between):
            reason = "must be rewritten, but is not a statement of its own: expand its macro"
            self._listing.refuse(instruction.address, reason)
        return statements, self._dialects[statements[0].start]

    def _replace(self, instruction: Instruction) -> Edit:
        statements, dialect = self._statements(instruction)
        text = " ".join(each.text for each in statements)
        if instruction.kind == Kind.RETURN:
            new = self._return(instruction, dialect)
        elif instruction.kind == Kind.REPEATED_COMPARE:
            new = self._loop(instruction, dialect, text)
        else:
            new = self._indirect(instruction, dialect, text)
        return Edit(statements[0].start, statements[-1].end, "; ".join(new))

    def _return(self, instruction: Instruction, dialect: _Dialect) -> list[str]:
        if not self._listing.analysis.text(instruction.address, 0).endswith("ret"):
            self._listing.refuse(instruction.address, "pops arguments, which is not supported")
        if self._guarded:
            flip = f"{'not qword ptr' if dialect.intel else 'notq'} {dialect.memory('rsp', 0)}"
            return [flip, flip, "lfence", "ret"]
        if (before := self._by_end.get(instruction.address)) and before.writes_stack_top:
            reason = "is used as a jump, as in a retpoline: ask for guarded returns"
            self._listing.refuse(instruction.address, reason)
        r11 = dialect.register(_R11)
        # The red zone is free by now, and signals leave it alone until the caller has read it.
        save = [dialect.binary("mov", r11, dialect.memory("rsp", -8))]
        leave = ["lfence", dialect.branch("jmp", _R11)]
        if dialect.unwinds:
            popped = [".cfi_remember_state", ".cfi_def_cfa 7, 0", f".cfi_register 16, {_R11}"]
            leave = [*popped, *leave, ".cfi_restore_state"]
        return [*(save if self._is_live(instruction, _R11) else []), f"pop {r11}", *leave]

    def _restore_after_calls(self) -> list[Edit]:
        edits = []
        for each in self._listing.instructions:
            if each.kind == Kind.CALL and self._is_live(each, _R11) and self._returns_here(each):
                statements, dialect = self._statements(each)
                load = dialect.binary("mov", dialect.memory("rsp", -16), dialect.register(_R11))
                edits.append(Edit(statements[-1].end, statements[-1].end, f"; {load}"))
        return edits

    def _returns_here(self, call: Instruction) -> bool:
        """False for a callee in another file, and for a call that only pushes its own address."""
        first = self._listing.binary.code[0].address
        return call.target is not None and call.target >= first and call.target != call.end

    def _indirect(self, instruction: Instruction, dialect: _Dialect, text: str) -> list[str]:
        found = _BRANCH.fullmatch(text)
        if not found:
            self._listing.refuse(instruction.address, "must be written as a plain jmp or call")
        if re.search(r"(?i)@tlscall|__tls_get_addr", text):
            reason = "is a sequence that the linker rewrites: use -fplt and -mtls-dialect=gnu"
            self._listing.refuse(instruction.address, reason)
        is_call = instruction.kind == Kind.MEMORY_CALL
        free = [_R11] if is_call else [n for n in _SCRATCH if not self._is_live(instruction, n)]
        if not free:
            return self._crowded_switch(instruction, dialect, found["to"])
        return [
            dialect.binary("mov", found["to"], dialect.register(free[0])),
            "lfence",
            found["prefix"] + dialect.branch("call" if is_call else "jmp", free[0]),
        ]

    def _crowded_switch(self, jump: Instruction, dialect: _Dialect, operand: str) -> list[str]:
        """Borrows r11, and jumps through a new table to stubs that give it back."""
        switch = self._jumps.switch(jump)
        if not switch or "rsp" in operand.lower():
            reason = "leaves no register free for its target: use a switch, or gcc -ffixed-r11"
            self._listing.refuse(jump.address, reason)
        (old, cases), table = switch, f".Lseqct_switch_{jump.address:x}"
        r11, rsp, top = dialect.register(_R11), dialect.register(4), dialect.memory("rsp", 0)
        new = [
            dialect.binary("lea", dialect.memory("rsp", -_BELOW_RED_ZONE), rsp),
            dialect.binary("mov", r11, top),
            dialect.binary("mov", operand.replace(old, table), r11),
            "lfence",
            dialect.branch("jmp", _R11),
        ]
        for case in dict.fromkeys(cases):
            new += [
                f"{table}{case}: endbr64",
                dialect.binary("mov", top, r11),
                dialect.binary("lea", dialect.memory("rsp", _BELOW_RED_ZONE), rsp),
                f"jmp {case}",
            ]
        rows = f"{table}: .quad {', '.join(table + case for case in cases)}"
        return [*new, '.pushsection .rodata.seqct,"a?"', ".balign 8", rows, ".popsection"]

    def _loop(self, instruction: Instruction, dialect: _Dialect, text: str) -> list[str]:
        found = re.fullmatch(r"(?is)rep(n?)[ez]?\s+((?:cmps|scas).*)", text)
        if not found or re.search(r"(?i)\be[sd]i\b", text):
            self._listing.refuse(instruction.address, "must be a plain repe or repne")
        label = f".Lseqct_repeat_{instruction.address:x}"
        return [
            f"{label}: jrcxz {label}_end",
            found[2],
            "lfence",
            dialect.binary("lea", dialect.memory("rcx", -1), dialect.register(1)),
            f"j{found[1].lower()}e {label}",
            f"{label}_end:",
        ]

    def _is_live(self, instruction: Instruction, number: int) -> bool:
        return bool(self._live[instruction.address] >> number & 1)
