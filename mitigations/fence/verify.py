"""Lists the instructions of a binary that load value injection could exploit."""

import fnmatch
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from seqct.harness.options import StrPath, require_one_of
from seqct.harness.results.result import Location
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import read_file
from seqct.harness.support.summary import conclusion, count
from seqct.mitigations.fence._analysis import Analysis, Instruction, Kind
from seqct.mitigations.fence.binary import Binary

RETURNS = ("jump", "guarded")
_NAMES = {
    Kind.RETURN: "return",
    Kind.MEMORY_JUMP: "jump through memory",
    Kind.MEMORY_CALL: "call through memory",
    Kind.REPEATED_COMPARE: "repeated comparison",
    Kind.FAR: "far branch",
    Kind.INVALID: "undecodable",
}


@dataclass(frozen=True)
class Unprotected:
    kind: str
    location: Location
    transmitter: Location | None  # For a load: one instruction that its value reaches.

    def __str__(self) -> str:
        sink = self.transmitter
        reaches = f"; reaches {sink.address}: {sink.instruction}" if sink else ""
        return f"{self.kind} in {self.location}{reaches}"


@dataclass(frozen=True)
class Verification:
    verdict: Literal["pass", "violation", "inconclusive"]
    elf: str
    instructions: int
    loads: int
    fences: int
    unprotected: list[Unprotected]

    def lines(self) -> list[str]:
        counts = Counter(each.kind for each in self.unprotected)
        return [
            *map(str, self.unprotected),
            f"{self.elf}: {count(self.instructions, 'instruction')}, {count(self.loads, 'load')}, "
            f"{count(self.fences, 'fence')}",
            *conclusion(self.verdict, [f"{kind}: {n:,}" for kind, n in counts.most_common()]),
        ]


def verify(
    elf: StrPath, *, function: str | Sequence[str] = (), returns: str = "jump"
) -> Verification:
    """`function` limits the list to those globs. `returns="guarded"` accepts a guarded `ret`."""
    require_one_of(returns, RETURNS, "kind of return")
    binary = Binary(read_file(Path(elf)), elf)
    if not binary.code:
        raise UsageError(f"{elf} holds no code")
    analysis = binary.analyse((section.address for section in binary.code), sweep=True)
    everything = analysis.instructions()
    chosen = _choose(binary, everything, [function] if isinstance(function, str) else function)
    exposed, guarded = analysis.unprotected(), guarded_returns(everything)
    unprotected = [
        Unprotected(
            "guarded return" if each.address in guarded else _NAMES.get(each.kind, "load"),
            _locate(binary, analysis, each.address),
            None if each.kind in _NAMES else _locate(binary, analysis, exposed[each.address]),
        )
        for each in chosen
        if each.address in exposed and not (returns == "guarded" and each.address in guarded)
    ]
    decoded = any(each.kind != _NAMES[Kind.INVALID] for each in unprotected)
    return Verification(
        verdict="violation" if decoded else "inconclusive" if unprotected else "pass",
        elf=str(elf),
        instructions=len(chosen),
        loads=sum(each.loads for each in chosen),
        fences=sum(each.kind == Kind.FENCE for each in chosen),
        unprotected=unprotected,
    )


def guarded_returns(instructions: Sequence[Instruction]) -> set[int]:
    """Each `ret` whose only way in rewrites the return address and then passes a fence."""
    targets = {each.target for each in instructions}
    return {
        ret.address
        for touch, fence, ret in zip(instructions, instructions[1:], instructions[2:], strict=False)
        if touch.touches_stack_top
        and (fence.kind, ret.kind) == (Kind.FENCE, Kind.RETURN)
        and (touch.end, fence.end) == (fence.address, ret.address)
        and targets.isdisjoint((fence.address, ret.address))
    }


def _choose(
    binary: Binary, instructions: list[Instruction], patterns: Sequence[str]
) -> list[Instruction]:
    if not patterns:
        return instructions
    names: set[str] = set()
    for pattern in patterns:
        # A compiler splits a function into NAME.cold, NAME.part.0 and so on.
        matches = [
            each
            for each in binary.functions
            if any(fnmatch.fnmatchcase(each.name, pattern + tail) for tail in ("", ".*"))
        ]
        if not matches:
            raise UsageError(f"the pattern '{pattern}' matches no function")
        names |= {binary.function_at(each.address) for each in matches}
    return [each for each in instructions if binary.function_at(each.address) in names]


def _locate(binary: Binary, analysis: Analysis, address: int) -> Location:
    base = binary.section_at(address).address if binary.is_object else 0
    return Location(hex(address - base), binary.function_at(address), analysis.text(address, base))
