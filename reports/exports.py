"""The report as CSV and as Markdown. Users' text stays text in each of them."""

import io
import json
import re
from csv import writer

from seqct.harness.support.summary import printable
from seqct.reports.tables import Rows, Tables, sites

_MOST_MARKDOWN_REASONS = 10


def csv(rows: Rows) -> str:
    def cell(value: object) -> object:
        if isinstance(value, list | dict):
            return json.dumps(value)
        # A spreadsheet would run text that starts with one of these as a formula.
        return (
            f"'{value}"
            if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
            else value
        )

    text = io.StringIO()
    lines = [rows.columns, *(map(cell, row.values()) for row in rows)]
    writer(text, lineterminator="\n").writerows(lines)
    return text.getvalue()


def markdown(tables: Tables) -> str:
    def text(value: object) -> str:
        return re.sub(
            r"[\\`*_\[\]<>|&~#@]", lambda special: f"&#{ord(special[0])};", printable(str(value))
        )

    summary = tables.summary
    lines = [f"## seqct {tables.verb}: {summary['verdict']}", ""]
    for key, label in (("claim", "Claim"), ("gem5", "gem5")):
        lines += [f"**{label}:** {text(summary[key])}", ""] if key in summary else []
    lines += [f"{text(answer)}\n" for answer in summary.get("answers", [])]
    reasons = summary["reasons"]
    lines += [f"- {text(reason)}" for reason in reasons[:_MOST_MARKDOWN_REASONS]]
    lines += [f"- and {len(reasons) - _MOST_MARKDOWN_REASONS} more"] * (
        len(reasons) > _MOST_MARKDOWN_REASONS
    )
    if tables.runs:
        columns = ["part", "design", "backend", "verdict", "expected", "cases"]
        cells = ([run[column] for column in columns] for run in tables.runs)
        rows = [columns, ["---"] * len(columns), *cells]
        lines += ["", *(f"| {' | '.join(map(text, row))} |" for row in rows)]
    listed = [
        f"- `{row['id']}` ({row['status']}) {text(summary)}"
        for row in tables.findings
        if row["status"] != "control"
        for _, summary in sites(row)
    ]
    for title, items in (
        ("Findings", listed),
        ("Limits", [f"- {text(each)}" for each in tables.limits]),
    ):
        lines += ["", f"### {title}", "", *items] if items else []
    return "\n".join([*lines, ""])
