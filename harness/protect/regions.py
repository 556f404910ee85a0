"""What Ghost Thread has to cover in a victim, given `check`'s findings (its paper's §4.5)."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from seqct.harness import engine
from seqct.harness.binary.elf import Symbol
from seqct.harness.binary.elf_tables import STT_OBJECT
from seqct.harness.binary.victim import Victim
from seqct.harness.results.result import Finding
from seqct.harness.support.summary import table
from seqct.harness.support.workers import run_alone

_LINE = 64
_PAGE = 4096
# Accesses that no symbol holds belong to one table if they are this close.
_LARGEST_GAP = 8 * _LINE
_VISIBLE_IN_A_CACHE = ("load", "store", "branch")


@dataclass(frozen=True)
class Region:
    """Memory to pass to GT_add."""

    module: str | None  # None for the stack and the heap.
    # Without a symbol, the extent is only what the runs touched, and the real one may be larger.
    symbol: str | None
    address: str  # As objdump shows it, if there is a module.
    size: int
    lines: int
    kind: str  # "code" or "data".
    functions: list[str]  # Those that use it.


@dataclass(frozen=True)
class Protection:
    regions: list[Region]
    functions: list[str]  # Noise must be flowing while these run.
    uncovered: list[str]  # Leaks that covering all of the regions may leave.

    def lines(self) -> list[str]:
        if not self.regions:
            return []
        rows = [
            (
                each.symbol or f"unnamed, in {each.module or 'the stack or heap'}",
                each.kind,
                each.address,
                each.size,
                each.lines,
                ", ".join(each.functions),
            )
            for each in self.regions
        ]
        header = ("Region", "Kind", "Address", "Bytes", "Lines", "Used by")
        return [
            "To hide these accesses with Ghost Thread, protect:",
            *(f"  {row}" for row in table(header, rows)),
            *(f"  Not covered: {each}" for each in self.uncovered),
        ]


@dataclass(frozen=True)
class _Use:
    kind: str
    begin: int  # At run time.
    end: int
    symbol: str
    functions: frozenset[str]


def regions_to_protect(victim: Victim, findings: Iterable[Finding], seed: int = 1) -> Protection:
    """Pass a result's `problems` as well, to cover what only taint has reached."""
    sequential, uncovered = [], []
    for each in findings:
        if each.kind in ("not-constant-time", "taint-only", "violation"):
            if each.source == "sequential" and each.transmitter in _VISIBLE_IN_A_CACHE:
                sequential.append(each)
            else:
                uncovered.append(str(each))
    if not sequential:
        return Protection([], [], uncovered)

    suspects = [(pc, each) for each in sequential for pc in _run_time_pcs(victim, each)]
    branches = [pc for pc, each in suspects if each.transmitter == "branch"]
    accesses = [pc for pc, each in suspects if each.transmitter != "branch"]
    footprint = run_alone(
        functools.partial(engine.Tester({}).footprint, victim.program, accesses, seed)
    )
    footprint = footprint or {"touched": [], "problem": {"detail": "the simulator died"}}
    if problem := footprint["problem"]:
        uncovered.append(f"memory used after a run stopped early: {problem['detail']}")
    touched = footprint["touched"]
    for pc in branches:
        touched.append({"pc": pc, "range": {"begin": pc, "end": pc + 1}, "is_code": True})
    reached = {each["pc"] for each in touched}
    missed = [each.location for pc, each in suspects if pc not in reached]
    uncovered += [f"{each}, which no run reached again" for each in dict.fromkeys(missed)]
    regions = [_region(victim, each) for each in _merged(_uses(victim, touched))]
    functions = {name for each in regions for name in each.functions}
    return Protection(regions, sorted(functions), uncovered)


def _run_time_pcs(victim: Victim, finding: Finding) -> Iterator[int]:
    for location in (finding.location, *finding.also):
        address = int(location.address, 16)
        for module in victim.process.modules:
            if victim.locate(module.base + address, "").function == location.function:
                yield module.base + address


def _uses(victim: Victim, touched: list[engine.Touched]) -> Iterator[_Use]:
    """A secret can select any part of a table or function, so a use widens to its whole symbol."""
    users: dict[tuple[str, int, int], set[str]] = defaultdict(set)
    function_at = functools.cache(lambda pc: victim.name_of(pc)[1])
    for each in touched:
        key = "code" if each["is_code"] else "data", each["range"]["begin"], each["range"]["end"]
        users[key].add(function_at(each["pc"]))
    symbols = _symbols_by_page(victim)
    for (kind, begin, end), names in users.items():
        use, unnamed = _Use(kind, begin, end, "", frozenset(names)), end - begin
        for symbol in symbols[begin // _PAGE]:
            start, stop = symbol.address, symbol.address + symbol.size
            if (shared := min(end, stop) - max(begin, start)) > 0:
                unnamed -= shared
                yield replace(use, begin=start, end=stop, symbol=symbol.name)
        if unnamed > 0:
            yield use


def _symbols_by_page(victim: Victim) -> dict[int, list[Symbol]]:
    """With their run-time addresses."""
    symbols = defaultdict(list)
    for module in victim.process.modules:
        objects = [each for each in module.elf.symbols if each.type == STT_OBJECT]
        for symbol in objects + module.elf.functions:
            begin = module.base + symbol.address
            for page in range(begin // _PAGE, (begin + symbol.size) // _PAGE + 1):
                symbols[page].append(replace(symbol, address=begin))
    return symbols


def _merged(uses: Iterable[_Use]) -> list[_Use]:
    merged: list[_Use] = []
    for use in sorted(uses, key=lambda each: (not each.symbol, each.kind, each.begin)):
        last = merged[-1] if merged else None
        gap = 0 if use.symbol else _LARGEST_GAP
        alike = last and (last.kind, not last.symbol) == (use.kind, not use.symbol)
        if last and alike and use.begin < last.end + gap:
            end, functions = max(last.end, use.end), last.functions | use.functions
            merged[-1] = replace(last, end=end, functions=functions)
        else:
            merged.append(use)
    return merged


def _region(victim: Victim, use: _Use) -> Region:
    module = victim.process.module_at(use.begin)
    return Region(
        module=module.elf.path.name if module else None,
        symbol=use.symbol or None,
        address=hex(use.begin - (module.base if module else 0)),
        size=use.end - use.begin,
        lines=(use.end - 1) // _LINE - use.begin // _LINE + 1,
        kind=use.kind,
        functions=sorted(use.functions),
    )
