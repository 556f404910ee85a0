"""Sequences that borrow r11 where it is live, and give it back. They leave the flags alone.

An indirect branch needs a register for its target. Only code in this file can rely on r11, so the
target is compared with each place that does, and a direct jump goes there with r11 restored.
"""

from collections.abc import Sequence

from seqct.mitigations.fence.dialect import R11, RCX, RSP, Dialect

RED_ZONE = 128
_SAVED_R11, _SAVED_RCX = -8, -16
_RETURN_ADDRESS = 8


def save_for_return(dialect: Dialect) -> str:
    """The red zone is free by now, and signals leave it alone until the caller has read it."""
    return dialect.store(R11, _SAVED_R11)


def restore_after_call(dialect: Dialect, label: str) -> list[str]:
    """A hardened return leaves its own target in r11. Any other has not saved r11."""
    return [
        f"{label}: {dialect.store(RCX, -_RETURN_ADDRESS)}",
        *_unless_r11_is(dialect, label, f"{label}_kept"),
        dialect.load(_SAVED_R11 - _RETURN_ADDRESS, R11),
        f"{label}_kept: {dialect.load(-_RETURN_ADDRESS, RCX)}",
    ]


def call(dialect: Dialect, operand: str, landings: Sequence[str], label: str) -> list[str]:
    return [
        dialect.store(R11, _SAVED_R11 - _RETURN_ADDRESS),
        dialect.binary("mov", operand, dialect.register(R11)),
        f"jmp {label}_call",
        f"{label}:",
        *_dispatch(dialect, landings, label, []),
        f"{label}_call: call {label}",
    ]


def jump(dialect: Dialect, operand: str, landings: Sequence[str], label: str) -> list[str]:
    """The function may still use its red zone, so this works below that."""
    r11 = dialect.register(R11)
    rebased = operand.replace("rsp", "r11").replace("RSP", "r11")
    return [
        dialect.step(RSP, -RED_ZONE),
        dialect.store(R11, _SAVED_R11),
        *[dialect.binary("lea", dialect.memory("rsp", RED_ZONE), r11)] * (rebased != operand),
        dialect.binary("mov", rebased, r11),
        *_dispatch(dialect, landings, label, [dialect.step(RSP, RED_ZONE)]),
    ]


def switch(dialect: Dialect, operand: str, old: str, cases: list[str], label: str) -> list[str]:
    """Needs no comparison: it jumps through a new table, to stubs that give r11 back."""
    new = [
        dialect.step(RSP, -RED_ZONE),
        dialect.store(R11, _SAVED_R11),
        dialect.binary("mov", operand.replace(old, label), dialect.register(R11)),
        "lfence",
        dialect.branch("jmp", R11),
    ]
    for case in dict.fromkeys(cases):
        new += [f"{label}{case}: endbr64", dialect.load(_SAVED_R11, R11)]
        new += [dialect.step(RSP, RED_ZONE), f"jmp {case}"]
    rows = f"{label}: .quad {', '.join(label + case for case in cases)}"
    return [*new, '.pushsection .rodata.seqct,"a?"', ".balign 8", rows, ".popsection"]


def _dispatch(dialect: Dialect, landings: Sequence[str], label: str, last: list[str]) -> list[str]:
    restore = dialect.load(_SAVED_RCX, RCX)
    new = ["lfence", dialect.store(RCX, _SAVED_RCX)]
    for number, landing in enumerate(landings):
        new += _unless_r11_is(dialect, landing, f"{label}_{number}")
        new += [restore, dialect.load(_SAVED_R11, R11), *last, f"jmp {landing}"]
        new.append(f"{label}_{number}:")
    return [*new, restore, *last, dialect.branch("jmp", R11)]


def _unless_r11_is(dialect: Dialect, address: str, other: str) -> list[str]:
    """Jumps to `other` if they differ. It overwrites rcx."""
    rcx, r11, rip = dialect.register(RCX), dialect.register(R11), f"{dialect.sigil}rip"
    place = f"[{rip}+{address}]" if dialect.intel else f"{address}({rip})"
    difference = f"[{rcx}+{r11}+1]" if dialect.intel else f"1({rcx},{r11})"
    return [
        dialect.binary("lea", place, rcx),
        f"not {rcx}",
        dialect.binary("lea", difference, rcx),
        f"jrcxz {other}_equal",
        f"jmp {other}",
        f"{other}_equal:",
    ]
