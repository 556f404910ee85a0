"""The report as CSV and as Markdown. Users' text stays text in each of them."""

import json
import re

import pandas as pd

from seqct.harness.support.summary import printable
from seqct.reports.tables import Tables, records, sites

_MOST_MARKDOWN_REASONS = 10


def csv(frame: pd.DataFrame) -> str:
    def cell(value: object) -> object:
        if isinstance(value, list | dict):
            return json.dumps(value)
        # A spreadsheet would run text that starts with one of these as a formula.
        return (
            f"'{value}"
            if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
            else value
        )

    return frame.map(cell).to_csv(index=False)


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
    if not tables.runs.empty:
        columns = ["part", "design", "backend", "verdict", "expected", "cases"]
        rows = [columns, ["---"] * len(columns), *tables.runs[columns].to_numpy().tolist()]
        lines += ["", *(f"| {' | '.join(map(text, row))} |" for row in rows)]
    listed = [
        f"- `{row['id']}` ({row['status']}) {text(summary)}"
        for row in records(tables.findings)
        if row["status"] != "control"
        for _, summary in sites(row)
    ]
    for title, items in (
        ("Findings", listed),
        ("Limits", [f"- {text(each)}" for each in tables.limits]),
    ):
        lines += ["", f"### {title}", "", *items] if items else []
    return "\n".join([*lines, ""])
