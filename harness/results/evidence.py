"""What a reviewer needs in order to understand a finding, as plain data for its page."""

import itertools
import linecache
import re

from seqct.harness import engine
from seqct.harness.results.symbols import Symbols, read_memory, register_name, slot_values
from seqct.harness.support.summary import Json

_CONTEXT = 5
_LONGEST_FUNCTION = 1 << 16
_MOST_DIFFERENCES = 8
_BYTES_SHOWN = 16


def evidence_of(case: engine.Finding, symbols: Symbols) -> Json:
    cause = case["cause"]
    timelines = [
        [
            {
                "cycle": event["cycle"],
                "event": event["kind"],
                "address": symbols.data_name(event["address"]),
                "at": symbols.locate(event["pc"], "", False).address,
                "transient": event["speculation"]["source"] != "sequential",
            }
            for event in events
        ]
        for events in cause["timelines"]
    ]
    return {
        "listing": _listing(case, symbols),
        **differences(case, symbols),
        "timelines": timelines,
        "parted_at": cause["parted_at"],
    }


def marks_of(cause: engine.Cause) -> dict[int, str]:
    return {
        cause.get("delayed", 0): "is delayed",
        cause["origin"]: "speculation begins",
        cause["pc"]: "leaks",
    }


def _listing(case: engine.Finding, symbols: Symbols) -> list[Json]:
    marks = marks_of(case["cause"])
    rows: dict[int, engine.Disassembled] = {}
    for marked in filter(None, marks):
        start = symbols.function_start(marked)
        start = start if marked - start < _LONGEST_FUNCTION else marked
        code = read_memory(case["program"], start, marked + 15 * (_CONTEXT + 1))
        decoded = [each for each in engine.disassemble(code, start) if each["text"] != "int3"]
        index = sum(each["pc"] < marked for each in decoded)
        rows |= {each["pc"]: each for each in decoded[max(index - _CONTEXT, 0) : index + _CONTEXT]}
    listing = []
    for pc, each in sorted(rows.items()):
        at = symbols.locate(pc, each["text"], False)
        source = (
            f"{at.line}: {linecache.getline(at.file, at.line).strip()}"
            if at.file and at.line
            else ""
        )
        listing.append(
            {"address": at.address, "text": at.instruction, "mark": marks.get(pc), "source": source}
        )
    return listing


def differences(case: engine.Finding, symbols: Symbols) -> Json:
    """The first few runs of bytes in which the two inputs differ, and how many differ in all."""
    first, second = (slot_values(case["program"], each["bytes"]) for each in case["pair"]["inputs"])
    shown: list[Json] = []
    total = 0
    for (slot, a), (_, b) in zip(first, second, strict=True):
        delta = (int.from_bytes(a) ^ int.from_bytes(b)).to_bytes(len(a))
        total += len(delta) - delta.count(0)
        for run in itertools.islice(re.finditer(rb"[^\0]+", delta), _MOST_DIFFERENCES - len(shown)):
            part = slice(run.start(), min(run.end(), run.start() + _BYTES_SHOWN))
            where = (
                f"{register_name(slot['address'])}, byte {run.start()}"
                if slot.get("in_register")
                else symbols.data_name(slot["address"] + run.start())
            )
            shown.append(
                {
                    "where": where,
                    "bytes": len(run[0]),
                    "first": a[part].hex(),
                    "second": b[part].hex(),
                }
            )
    return {"differences": shown, "differing_bytes": total}
