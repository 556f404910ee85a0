"""Where things lie in a staging area's data page: the stack, then variables, then windows."""

from collections.abc import Sequence
from dataclasses import dataclass

PAGE = 4096
ALIGNMENT = 16  # The most that an SSE instruction needs.


class UnstageableError(Exception):
    pass


@dataclass(frozen=True)
class StagedObject:
    symbol: str
    address: str  # In C.
    size: int
    is_written: bool = False
    is_window: bool = False  # Its place then holds only the address of its copy.
    is_probed: bool = False  # Whether a part of it may not be there.


@dataclass(frozen=True)
class Layout:
    stack: int  # Its top.
    offsets: dict[str, int]
    windows: int  # Where they start.
    grain: int  # Each window starts at a multiple of this, give or take its alignment.
    end: int


def lay_out(stack: int, objects: Sequence[StagedObject]) -> Layout:
    """Large objects get aligned blocks of their own, as far as there is room.

    `check` takes a store at a secret index to reach all of the aligned block around it.
    """
    grain = power_of_two(max(each.size for each in objects) + ALIGNMENT)
    while (layout := _with_grain(rounded_up(stack), objects, grain)).end > PAGE:
        if grain == ALIGNMENT:
            raise UnstageableError(
                f"its data and stack take {layout.end:,} bytes, which is over a page"
            )
        grain //= 2
    return layout


def _with_grain(stack: int, objects: Sequence[StagedObject], grain: int) -> Layout:
    offsets, free = {}, stack
    for each in sorted(objects, key=_size_of_place):
        block = max(min(power_of_two(_size_of_place(each)), grain), ALIGNMENT)
        offsets[each.symbol] = rounded_up(free, block)
        free = offsets[each.symbol] + rounded_up(_size_of_place(each), block)
    windows = [rounded_up(each.size + ALIGNMENT, grain) for each in objects if each.is_window]
    return Layout(
        stack, offsets, free, grain, rounded_up(free, grain) + sum(windows) if windows else free
    )


def _size_of_place(staged: StagedObject) -> int:
    return 8 if staged.is_window else staged.size


def rounded_up(size: int, multiple: int = ALIGNMENT) -> int:
    return size + -size % multiple


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
