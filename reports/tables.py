"""Stored results as tables. Every format of the report is made from these.

Users get them from pandas. The report does without it, since it takes longer to import than most
checks take to run.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from seqct.harness.backends.registry import REFERENCE
from seqct.harness.options import StrPath
from seqct.harness.results.result import LEAKS, Finding, Location, Verdict, worst
from seqct.harness.results.store import RESULTS, read_results
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import reading

if TYPE_CHECKING:
    import pandas as pd

Json = dict[str, Any]
Frame = TypeVar("Frame")

_FINDING_COLUMNS = [
    *("part", "design", "backend", "contract", "status", "summary", "note", "on_gem5", "folder"),
    *(field.name for field in fields(Finding)),
]
# Where the verbs that give a plain list put it.
_LISTS = {"gadgets": "gadgets", "attack": "attacks", "faults": "faults", "evaluate": "performance"}


class Rows(list[Any]):
    """Each has every column, with None where it was given no value."""

    def __init__(self, rows: list[Json], columns: Iterable[str] = ()) -> None:
        self.columns = list(columns or dict.fromkeys(key for row in rows for key in row))
        super().__init__({key: row.get(key) for key in self.columns} for row in rows)


@dataclass(frozen=True)
class TablesOf(Generic[Frame]):
    verb: str
    folder: Path
    summary: Json  # The stored result.
    findings: Frame  # `status` is open, waived or control.
    runs: Frame  # Campaigns and checks.
    coverage: Frame
    gadgets: Frame
    attacks: Frame
    faults: Frame
    performance: Frame
    software_defences: Frame

    @property
    def limits(self) -> list[str]:
        """What a pass does not cover."""
        limits: list[str] = self.summary.get("outside_claim") or self.summary.get("limits", [])
        return limits

    def frames(self) -> dict[str, Frame]:
        others = ("verb", "folder", "summary")
        return {name: value for name, value in vars(self).items() if name not in others}


Tables = TablesOf[Rows]


def sites(row: Json) -> list[tuple[Location, str]]:
    """Each instruction of a finding, with the finding's summary as it reads for that one."""
    finding = Finding.from_json({each.name: row[each.name] for each in fields(Finding)})
    return [(each, str(replace(finding, **vars(each)))) for each in finding.sites]


def load(folder: StrPath) -> "pd.DataFrame":
    """The findings that are stored in `folder`. `tables` has the rest."""
    return tables(folder).findings


def tables(folder: StrPath) -> "TablesOf[pd.DataFrame]":
    import pandas as pd

    plain = read_tables(folder)
    frames = {
        name: pd.DataFrame(rows, columns=rows.columns, dtype=object if name == "findings" else None)
        for name, rows in plain.frames().items()
    }
    return TablesOf(plain.verb, plain.folder, plain.summary, **frames)


def read_tables(folder: StrPath) -> Tables:
    stored = read_results(folder)
    with reading(Path(folder, RESULTS)):
        if stored["result"] is None:
            raise UsageError(f"{folder} holds a {stored['verb']} that did not finish")
        return _tabulate(stored["verb"], stored["result"], Path(folder))


def _tabulate(verb: str, result: Json, folder: Path) -> Tables:
    parts = _parts(verb, result)
    lists: dict[str, list[Json]] = {
        name: result.get(name, []) if verb == "signoff" else []
        for name in (*_LISTS.values(), "software_defences")
    }
    if verb in _LISTS:
        lists[_LISTS[verb]] = result["results"]
    lists["performance"] = [
        {**row, "counts": None, **row["counts"]} for row in lists["performance"]
    ]
    runs = [
        {"part": name, "expected": expected}
        | {key: value for key, value in run.items() if not isinstance(value, list | dict)}
        | {
            f"control_{key}": value
            for key, value in (run.get("control") or {}).items()
            if key != "findings"
        }
        | {
            "functions": ", ".join(run.get("functions", [])[:6]),
            "reason": "; ".join(run["reasons"][:3]),
            "limits": "; ".join(run.get("limits", [])),
            "unwaived_verdict": _unwaived_verdict(run, result),
        }
        for name, expected, run in parts
    ]
    coverage = [
        {"design": run["design"], "point": point, "count": run["coverage"].get(point, 0)}
        for _, _, run in parts
        if run.get("coverage")
        for point in (*run["coverage"], *run["never_reached"])
    ]
    frames = {
        name: Rows([{key: row[key] for key in row if key != "counts"} for row in rows])
        for name, rows in lists.items()
    }
    return TablesOf(
        verb,
        folder,
        result,
        _findings(result, parts, folder),
        Rows(runs),
        Rows(coverage),
        **frames,
    )


def _unwaived_verdict(run: Json, result: Json) -> Verdict:
    waived = {each["finding"]["id"] for each in result.get("waived", [])}
    reported = run["findings"] + run["problems"]
    left = [Finding.from_json(each).verdict for each in reported if each["id"] not in waived]
    if len(left) == len(reported):
        return worst([run["verdict"]])
    return worst([*left, "inconclusive" if run["doubts"] else "pass"])


def _parts(verb: str, result: Json) -> list[tuple[str, str, Json]]:
    """Each campaign and check, with its name and the verdict that is expected of it."""
    if verb == "signoff":
        campaigns = [("campaign", "pass", each) for each in result["campaigns"]]
        return campaigns + [
            (each["name"], each["expected"], each["check"]) for each in result["targets"]
        ]
    if "findings" not in result:
        return []
    return [(Path(result["elf"]).name if "elf" in result else "campaign", "pass", result)]


def _findings(result: Json, parts: list[tuple[str, str, Json]], folder: Path) -> Rows:
    waivers = {each["finding"]["id"]: each for each in result.get("waived", [])}
    rows: dict[tuple[str, str], Json] = {}
    # A sign-off's own findings come last: they add those of a planted fault's regression.
    for name, expected, run in [*parts, ("regression", "pass", result)]:
        waived = [each["finding"] for each in run.get("waived", []) if "elf" in run]
        for data in run.get("findings", []) + run.get("problems", []) + waived:
            waiver = waivers.get(data["id"])
            status = (
                "control"
                if run["verdict"] == expected != "pass"
                else "waived"
                if waiver
                else "open"
            )
            # The folder may have moved since it was written.
            inside = Path(data["path"]).relative_to(result["out"]) if data["path"] else None
            row = {
                "part": name,
                **{key: run[key] for key in ("design", "backend", "contract")},
                "status": status,
                "summary": str(Finding.from_json(data)),
                "note": waiver and f"{waiver['reason']} (until {waiver['expires']})",
                "on_gem5": run["backend"] == REFERENCE.name
                or result.get("confirmed_on_gem5", {}).get(data["id"]),
                "folder": inside and str(folder / inside),
            }
            rows.setdefault((data["id"], status), row | asdict(Finding.from_json(data)))
    ordered = sorted(
        rows.values(),
        key=lambda row: (
            row["status"] != "open",
            row["kind"] not in LEAKS,
        ),
    )
    return Rows(ordered, _FINDING_COLUMNS)
