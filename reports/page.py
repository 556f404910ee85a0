"""The report as one HTML file that needs nothing else."""

import json
import shlex
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from seqct.harness.results.store import read_record
from seqct.harness.support.errors import UsageError
from seqct.reports.tables import Tables, records

# Every finding is listed. Pages for more than this many would make the file too large to open.
MOST_PAGES = 300


def _evidence(row: Any) -> Any:
    try:
        return read_record(Path(row["folder"]))["evidence"] if row["folder"] else None
    except UsageError:
        return None


def _grid(frame: pd.DataFrame, rows: list[str], columns: list[str]) -> dict[str, Any]:
    """The frame's records, grouped into the cells of a table."""
    cells: dict[tuple[Any, ...], dict[tuple[Any, ...], list[Any]]] = {}
    headings: dict[tuple[Any, ...], None] = {}
    for record in records(frame):
        column = tuple(record[key] for key in columns)
        cells.setdefault(tuple(record[key] for key in rows), {}).setdefault(column, []).append(
            record
        )
        headings[column] = None
    return {"columns": list(headings), "rows": cells}


def page(tables: Tables, changes: dict[str, list[str]] | None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates"), followlinks=True),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": lambda number: f"{int(number):,}",
        "percent": lambda share: f"{share:.1%}",
        "shell": shlex.quote,
        "pretty": lambda value: (
            value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        ),
        "records": records,
        "grid": _grid,
    }
    findings = records(tables.findings)
    pages = [row | {"evidence": _evidence(row)} for row in findings[:MOST_PAGES]]
    template = environment.get_template("report.html")
    return template.render(
        t=tables, s=tables.summary, findings=findings, pages=pages, changes=changes
    )
