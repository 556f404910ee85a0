"""Shows a pair's two runs: as text for `replay --diff`, and as logs for the viewer Konata."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass

from seqct.harness import engine
from seqct.harness.results.symbols import Symbols
from seqct.harness.support.summary import table

_LEVELS = ("l1d", "l1i", "l2", "l3")
_NEVER = 2**61  # The engine gives a later cycle than this for a stage that was not reached.


@dataclass(frozen=True)
class Row:
    """An event of either run, or of both. None where that run has no counterpart."""

    first: str | None
    second: str | None


@dataclass(frozen=True)
class Diff:
    cycles: list[int]
    rows: list[Row]  # Around the first difference. Empty if the full observer sees none.

    def lines(self) -> list[str]:
        total = f"The runs take {self.cycles[0]:,} and {self.cycles[1]:,} cycles."
        if not self.rows:
            return [f"{total} Their events are the same."]
        rows = (
            (" " if row.first == row.second else "!", row.first or "", row.second or "")
            for row in self.rows
        )
        legend = "Each event has its cycle and its instruction; * is on a wrong path."
        return [f"{total} {legend}", *table(("", "first input", "second input"), rows)]


def diff_of(runs: engine.SideBySide, symbols: Symbols) -> Diff:
    texts = {each["pc"]: each["text"] for each in runs["listing"]}

    def describe(event: engine.Event) -> str:
        kind: str = event["kind"]
        kind += f" {_LEVELS[event['level']]}" if kind in ("fill", "evict", "holds") else ""
        wrong = "*" if event["speculation"]["source"] != "sequential" else " "
        cause = f" <- {texts[event['pc']]}" if event["pc"] and kind != "end" else ""
        return f"{event['cycle']:>6}{wrong}{kind} {symbols.data_name(event['address'])}{cause}"

    first, second = ([describe(event) for event in events] for events in runs["events"])
    rows = []
    for _, i, i_end, j, j_end in difflib.SequenceMatcher(None, first, second, False).get_opcodes():
        for step in range(max(i_end - i, j_end - j)):
            rows.append(
                Row(
                    first[i + step] if i + step < i_end else None,
                    second[j + step] if j + step < j_end else None,
                )
            )
    return Diff(runs["cycles"], rows)


def konata_log(runs: engine.SideBySide, side: int) -> str:
    """In the Kanata format, version 4."""
    texts = {each["pc"]: each["text"] for each in runs["listing"]}
    # A taken branch ends a cycle's fetch, so within one the addresses are in program order.
    passages = sorted(runs["passages"][side], key=lambda each: (each["fetched"], each["pc"]))
    commands: list[tuple[int, str]] = []
    retired = 0
    for number, passage in enumerate(passages):
        commands += _commands(number, retired, passage, texts[passage["pc"]])
        retired += passage["committed"]
    commands.sort(key=lambda each: each[0])
    now = commands[0][0] if commands else 0
    lines = ["Kanata\t0004", f"C=\t{now}"]
    for cycle, command in commands:
        lines += [f"C\t{cycle - now}", command] if cycle > now else [command]
        now = cycle
    return "\n".join([*lines, ""])


def _commands(
    number: int, retired: int, passage: engine.Passage, text: str
) -> Iterator[tuple[int, str]]:
    cycle, speculation = passage["fetched"], passage["speculation"]
    yield cycle, f"I\t{number}\t{number}\t0"
    yield cycle, f"L\t{number}\t0\t{passage['pc']:x}: {text}"
    notes = [
        f"waited for: {r}" for r in (passage["held_at_dispatch"], passage["held_at_issue"]) if r
    ]
    if speculation["source"] != "sequential":
        notes.append(f"wrong path: {speculation['source']} at {speculation['origin']:x}")
    if notes:
        yield cycle, f"L\t{number}\t1\t{'; '.join(notes)}"
    stages = {
        "F": passage["fetched"],
        "Ds": passage["dispatched"],
        "X": passage["issued"],
        "Cm": passage["completed"],
    }
    for stage, start in stages.items():
        if start < _NEVER and start <= passage["left"]:
            cycle = max(cycle, start)
            yield cycle, f"S\t{number}\t0\t{stage}"
    yield max(cycle, passage["left"]), f"R\t{number}\t{retired}\t{int(not passage['committed'])}"
