"""The report as one HTML file that needs nothing else."""

import contextlib
import json
import os
import shlex
from pathlib import Path
from typing import Any

import jinja2

from seqct.harness.host.environments import cache
from seqct.harness.options import StrPath
from seqct.harness.results.store import read_record
from seqct.harness.support.errors import UsageError
from seqct.harness.support.summary import count
from seqct.reports.causes import Cause, causes_of, reasons_without_a_finding
from seqct.reports.tables import Json, Tables

# Every finding is listed. Pages for more than this many would make the file too large to open.
MOST_PAGES = 300
_MOST_CAUSES = 20


def _evidence(folder: StrPath | None) -> Any:
    try:
        return read_record(Path(folder)).get("evidence") if folder else None
    except UsageError:
        return None


def _shown(cause: Cause, gadgets: list[Json]) -> Json:
    """The cause, with the evidence of its example: minimised, if that has been done."""
    example = cause.example
    smaller = Path(example["folder"], "minimized") if example["folder"] else None
    evidence = _evidence(smaller)
    names = (f"{each['suite']}/{each['name']}" for each in gadgets if cause.is_shown_by(each))
    return {
        "cause": cause,
        "folder": str(smaller) if evidence else example["folder"],
        "is_minimised": bool(evidence),
        "evidence": evidence or _evidence(example["folder"]),
        "gadgets": list(dict.fromkeys(names)),
    }


def _unexplained(reasons: list[str], causes: list[Cause]) -> list[str]:
    """The reasons that the causes' sentences leave unsaid."""
    leaks = [row for cause in causes for row in cause.findings]
    gadgets = tuple(f"gadgets leak through {row['source']} on {row['design']} " for row in leaks)
    return [
        each for each in reasons_without_a_finding(reasons, leaks) if not each.startswith(gadgets)
    ]


def _grid(table: list[Json], rows: list[str], columns: list[str]) -> dict[str, Any]:
    """The records, grouped into the cells of a table."""
    cells: dict[tuple[Any, ...], dict[tuple[Any, ...], list[Any]]] = {}
    headings: dict[tuple[Any, ...], None] = {}
    for record in table:
        column = tuple(record[key] for key in columns)
        cells.setdefault(tuple(record[key] for key in rows), {}).setdefault(column, []).append(
            record
        )
        headings[column] = None
    return {"columns": list(headings), "rows": cells}


def _compiled_templates() -> jinja2.BytecodeCache | None:
    folder = cache() / "templates"
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return jinja2.FileSystemBytecodeCache(str(folder)) if os.access(folder, os.W_OK) else None


def page(tables: Tables, changes: dict[str, list[str]] | None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates"), followlinks=True),
        bytecode_cache=_compiled_templates(),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": count,
        "count": lambda number: f"{int(number):,}",
        "percent": lambda share: f"{share:.1%}",
        "shell": shlex.quote,
        "pretty": lambda value: (
            value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        ),
        "grid": _grid,
    }
    findings = [dict(row) for row in tables.findings]
    for number, row in enumerate(findings[:MOST_PAGES], 1):
        row |= {"page": number, "evidence": _evidence(row["folder"])}
    causes, gadgets = causes_of(findings), tables.gadgets
    return environment.get_template("report.html").render(
        t=tables,
        s=tables.summary,
        findings=findings,
        pages=findings[:MOST_PAGES],
        causes=[_shown(each, gadgets) for each in causes[:_MOST_CAUSES]],
        causes_left_out=len(causes[_MOST_CAUSES:]),
        reasons=_unexplained(tables.summary["reasons"], causes),
        changes=changes,
    )
