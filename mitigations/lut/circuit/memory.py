"""What a function's variables hold along one path, and what it does to its caller's memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from seqct.mitigations.lut.circuit.gates import FALSE, TRUE, Bit
from seqct.mitigations.lut.circuit.nodes import POINTER_BYTES, Node, UnsupportedError
from seqct.mitigations.lut.circuit.words import Word, Words, known, resized, word

OFFSET_BITS = 64
MOST_BYTES = 1 << 16
_MOST_OFFSET_BITS = 12  # Into an argument, whose size is not known.
ZERO_BYTE = word(0, 8)


@dataclass(eq=False)
class Object:
    name: str
    size: int
    data: bytes | None = None  # Of a constant.
    argument: int | None = None  # Its number, if it is the caller's. Then `size` is only a limit.
    is_private: bool = False  # Whether no other argument can overlap it.


@dataclass(frozen=True)
class Pointer:
    target: Object
    offset: Word = field(default=word(0, OFFSET_BITS))


# A byte. All the bytes of a pointer hold that pointer, or None if a secret chose its target.
Cell = Word | Pointer | None


@dataclass(frozen=True)
class Path:
    """The runs on which `guard` holds. It is never changed, so that branches can share it."""

    guard: Bit = TRUE
    cells: dict[Object, tuple[Cell, ...]] = field(default_factory=dict)
    # How far into each argument all of them have read (False) or written (True).
    valid: dict[tuple[Object, bool], int] = field(default_factory=dict)


@dataclass(frozen=True)
class Transfer:
    """One byte of the caller's memory."""

    argument: int
    offset: int
    bits: Word


@dataclass
class Stage:
    loads: list[Transfer] = field(default_factory=list)
    stores: list[Transfer] = field(default_factory=list)


class Memory:
    """Arguments may overlap, so a load from one stays behind earlier stores to another."""

    def __init__(self, gates: Words) -> None:
        self.gates, self.path = gates, Path()
        self.undefined = FALSE  # Whether C leaves the run's result open.
        self.stages = [Stage()]
        self.current: Node | None = None  # For the line of a refusal.
        self.reached: dict[Object, int] = {}  # How far into each argument any run goes.
        self._seen: dict[Object, dict[int, Word]] = {}
        self._unstored: dict[Object, dict[int, Word]] = {}

    def undefined_if(self, test: Bit, reason: str) -> None:
        happens = self.gates.both(self.path.guard, test)
        if happens == TRUE:
            raise UnsupportedError(reason)
        self.undefined = self.gates.either(self.undefined, happens)

    def create(self, target: Object) -> Pointer:
        if target.size > MOST_BYTES:
            raise UnsupportedError(f"'{target.name}' has over {MOST_BYTES:,} bytes")
        self._set(target, (ZERO_BYTE,) * target.size)
        return Pointer(target)

    def forget(self, objects: Sequence[Object]) -> None:
        cells = {key: each for key, each in self.path.cells.items() if key not in objects}
        self.path = replace(self.path, cells=cells)

    def narrowed(self, test: Bit) -> Path:
        return replace(self.path, guard=self.gates.both(self.path.guard, test))

    def join(self, one: Path, two: Path, test: Bit | None = None) -> Path:
        """`test`, if given, holds on all of `one` and none of `two`."""
        if FALSE in (one.guard, two.guard):
            return two if one.guard == FALSE else one
        test, cells = one.guard if test is None else test, one.cells | two.cells
        for key, first in one.cells.items():
            if first is not cells[key]:
                cells[key] = self._select(test, first, cells[key])
        valid = {key: min(size, two.valid.get(key, 0)) for key, size in one.valid.items()}
        return Path(self.gates.either(one.guard, two.guard), cells, valid)

    def read(self, at: Pointer, size: int) -> tuple[Cell, ...]:
        index, offsets = self._candidates(at, size, is_written=False)
        last = at.target.size - size
        if (data := at.target.data) is not None:
            values = [int.from_bytes(data[each : each + size], "little") for each in offsets]
            return to_cells(self.gates.look_up(index, values, 8 * size))
        entries = [
            self._read(at.target, each, size) if each <= last else (ZERO_BYTE,) * size
            for each in offsets
        ]
        return (
            to_cells(self.gates.pick(index, list(map(to_word, entries)))) if index else entries[0]
        )

    def write(self, at: Pointer, cells: tuple[Cell, ...]) -> None:
        target, size = at.target, len(cells)
        if target.data is not None:
            raise UnsupportedError(f"a pure function cannot write to '{target.name}'")
        index, offsets = self._candidates(at, size, is_written=True)
        for n, offset in enumerate(offsets):
            if offset + size > target.size:
                break
            test = self.gates.equal(index, word(n, len(index)))
            if target.argument is not None and not target.is_private:
                test = self.gates.both(test, self.path.guard)
            new = (
                cells
                if test == TRUE
                else self._select(test, cells, self._read(target, offset, size))
            )
            if target.argument is None:
                old = self._cells(target)
                self._set(target, old[:offset] + new + old[offset + size :])
            else:
                self._store(target, offset, new)

    def flush(self, target: Object | None = None) -> None:
        """Makes the stores that `target` could see, or all."""
        for each in list(self._unstored):
            if not target or _may_overlap(each, target):
                assert each.argument is not None
                bytes_ = self._unstored.pop(each).items()
                self.stages[-1].stores += [Transfer(each.argument, *pair) for pair in bytes_]

    def promise(self, target: Object, size: int, *, is_written: bool) -> None:
        """Notes that so many bytes of an argument are there, on this path."""
        valid, keys = self.path.valid, {(target, False), (target, is_written)}
        self.path = replace(self.path, valid=valid | {n: max(valid.get(n, 0), size) for n in keys})

    def _candidates(self, at: Pointer, size: int, *, is_written: bool) -> tuple[Word, list[int]]:
        """The secret bits of the offset, and the offset for each of their values."""
        target, name = at.target, at.target.name
        if target.argument is not None and known(at.offset) is None:
            self._require_bound(at)
        is_outside = self.gates.less(word(max(target.size - size, 0), OFFSET_BITS), at.offset)
        if target.argument is not None and is_outside == TRUE:
            raise UnsupportedError(f"this is not within the first {MOST_BYTES:,} bytes of '{name}'")
        self.undefined_if(TRUE if size > target.size else is_outside, f"this is outside '{name}'")
        bits = at.offset[: (target.size - 1).bit_length()]
        offsets = [sum(1 << n for n, bit in enumerate(bits) if bit == TRUE)]
        for n, bit in enumerate(bits):
            offsets += [each + (1 << n) for each in offsets] if bit > TRUE else []
        if target.argument is not None:
            self.promise(target, offsets[0] + size, is_written=is_written)
        return tuple(bit for bit in bits if bit > TRUE), offsets

    def _require_bound(self, at: Pointer) -> None:
        if any(bit != FALSE for bit in at.offset[_MOST_OFFSET_BITS:]):
            name = at.target.name
            raise UnsupportedError(
                f"a secret decides how far into '{name}' this reaches: mask the index"
            )

    def _read(self, target: Object, offset: int, size: int) -> tuple[Cell, ...]:
        if target.argument is None:
            return self._cells(target)[offset : offset + size]
        self._touch(target, offset + size)
        seen = self._seen.setdefault(target, {})
        for each in range(offset, offset + size):
            if each not in seen:
                self.flush(target)
                if self.stages[-1].stores:
                    self.stages.append(Stage())
                seen[each] = tuple(self.gates.input() for _ in range(8))
                self.stages[-1].loads.append(Transfer(target.argument, each, seen[each]))
        return tuple(seen[each] for each in range(offset, offset + size))

    def _store(self, target: Object, offset: int, cells: Sequence[Cell]) -> None:
        self._touch(target, offset + len(cells))
        self.flush(target)
        self._seen = {key: n for key, n in self._seen.items() if not _may_overlap(key, target)}
        new = {at: to_word([each]) for at, each in enumerate(cells, offset)}
        self._seen.setdefault(target, {}).update(new)
        self._unstored.setdefault(target, {}).update(new)

    def _touch(self, target: Object, end: int) -> None:
        self.reached[target] = max(self.reached.get(target, 0), end)

    def _cells(self, target: Object) -> tuple[Cell, ...]:
        if target not in self.path.cells:
            raise UnsupportedError(f"'{target.name}' does not exist at this point")
        return self.path.cells[target]

    def _set(self, target: Object, cells: tuple[Cell, ...]) -> None:
        self.path = replace(self.path, cells=self.path.cells | {target: cells})

    def _select(self, test: Bit, yes: Sequence[Cell], no: Sequence[Cell]) -> tuple[Cell, ...]:
        return tuple(self.choose(test, a, b) for a, b in zip(yes, no, strict=True))

    def choose(self, test: Bit, yes: Cell, no: Cell) -> Cell:
        if isinstance(yes, tuple) and isinstance(no, tuple):
            return self.gates.select(test, yes, no)
        if isinstance(yes, Pointer) and isinstance(no, Pointer) and yes.target is no.target:
            return Pointer(yes.target, self.gates.select(test, yes.offset, no.offset))
        return None

    def moved(self, pointer: Pointer, distance: Word | int) -> Pointer:
        bits = word(distance, OFFSET_BITS) if isinstance(distance, int) else distance
        return Pointer(pointer.target, self.gates.add(pointer.offset, resized(bits, OFFSET_BITS)))


def to_cells(value: Word | Pointer) -> tuple[Cell, ...]:
    if isinstance(value, Pointer):
        return (value,) * POINTER_BYTES
    return tuple(value[at : at + 8] for at in range(0, len(value), 8))


def to_word(cells: Sequence[Cell]) -> Word:
    bytes_ = [each for each in cells if isinstance(each, tuple)]
    if len(bytes_) < len(cells):
        raise UnsupportedError("a circuit cannot treat a pointer as data")
    return tuple(bit for each in bytes_ for bit in each)


def to_pointer(cells: Sequence[Cell]) -> Pointer:
    if not isinstance(cells[0], Pointer) or len(set(cells)) > 1:
        raise UnsupportedError("this pointer is not known to point into one variable")
    return cells[0]


def _may_overlap(one: Object, two: Object) -> bool:
    return one is not two and not one.is_private and not two.is_private
