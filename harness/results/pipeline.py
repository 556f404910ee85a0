"""A pair's two runs through the pipeline, around where they part, as plain data for a diagram."""

import difflib
import itertools

from seqct.harness import engine
from seqct.harness.results.symbols import Symbols
from seqct.harness.support.summary import Json

_MOST_ROWS = 24
_ROWS_AFTER = 5
_Row = tuple[engine.Passage | None, engine.Passage | None]


def pipeline_of(runs: engine.SideBySide, cause: engine.Cause, symbols: Symbols) -> Json | None:
    """None if the runs do not part."""
    parting = [each[runs["parted_at"]] for each in runs["events"] if runs["parted_at"] < len(each)]
    rows = _aligned(runs)
    if not runs["differs"] or not rows:
        return None
    cycle = min(event["cycle"] for event in parting)

    def distance(index: int) -> tuple[bool, bool, int]:
        passage = _either(rows[index])
        on_its_path = passage["speculation"]["source"] == cause["source"]
        return passage["pc"] != cause["pc"], not on_its_path, abs(passage["issued"] - cycle)

    culprit = min(range(len(rows)), key=distance)
    end = min(len(rows), culprit + 1 + _ROWS_AFTER)
    texts = {each["pc"]: each["text"] for each in runs["listing"]}
    shown = []
    for index in range(max(0, end - _MOST_ROWS), end):
        passage = _either(rows[index])
        at = symbols.locate(passage["pc"], texts[passage["pc"]], False)
        shown.append(
            {
                "address": at.address,
                "text": at.instruction,
                "leaks": index == culprit,
                "wrong_path": not passage["committed"],
                "runs": [each and _stages(each) for each in rows[index]],
            }
        )
    return {
        "rows": shown,
        "parted_at": cycle,
        "events": [
            f"{each['kind']} {symbols.data_name(each['address'])} in cycle {each['cycle']}"
            for each in parting
        ],
    }


def _aligned(runs: engine.SideBySide) -> list[_Row]:
    # Within one cycle, fetch only goes forwards.
    first, second = (sorted(run, key=lambda p: (p["fetched"], p["pc"])) for run in runs["passages"])
    matcher = difflib.SequenceMatcher(None, [p["pc"] for p in first], [p["pc"] for p in second])
    rows: list[_Row] = []
    for change, i, i_end, j, j_end in matcher.get_opcodes():
        if change == "equal":
            rows += zip(first[i:i_end], second[j:j_end], strict=True)
        else:
            rows += zip(first[i:i_end], itertools.repeat(None))
            rows += zip(itertools.repeat(None), second[j:j_end])
    return rows


def _either(row: _Row) -> engine.Passage:
    return next(filter(None, row))


def _stages(passage: engine.Passage) -> list[int]:
    """When it is fetched, issues, completes and leaves. A stage that it never reaches is empty."""
    left = passage["left"]
    return [min(passage[stage], left) for stage in ("fetched", "issued", "completed", "left")]
