"""The report's formats for machines. Users' text stays text in each of them."""

import json
import re
from pathlib import PurePath
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

import pandas as pd

from seqct.harness.summary import printable
from seqct.reports.tables import Tables, records

_LEAKS = ("violation", "not-constant-time")
_MOST_MARKDOWN_REASONS = 10


def sarif(tables: Tables) -> str:
    """SARIF 2.1.0. A control's findings are left out: they are the test's, not the user's."""
    findings = [row for row in records(tables.findings) if row["status"] != "control"]
    rules = sorted({_rule(row) for row in findings})
    told = "\n".join(row["summary"] for row in findings[:1000])
    notifications = [
        {"level": "error", "message": _message(reason)}
        for reason in tables.summary["reasons"][:1000]
        if reason.rpartition("): ")[2] not in told
    ]
    run = {
        "tool": {
            "driver": {
                "name": "seqct",
                "rules": [
                    {"id": rule, "shortDescription": _message(rule.replace("/", " through "))}
                    for rule in rules
                ],
            }
        },
        "invocations": [
            {
                "executionSuccessful": tables.summary["verdict"] != "inconclusive",
                "toolExecutionNotifications": notifications,
            }
        ],
        "results": [_sarif_result(row) for row in findings],
        "properties": {"verdict": tables.summary["verdict"]},
    }
    schema = (
        "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
    )
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]})


def _rule(row: Any) -> str:
    return f"{row['kind']}/{row['source']}" if row["kind"] == "violation" else str(row["kind"])


def _message(text: str) -> dict[str, str]:
    """Braces would be placeholders, and brackets links."""
    return {"text": re.sub(r"[\[\]\\]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")}


def _sarif_result(row: Any) -> dict[str, Any]:
    location: dict[str, Any] = {"logicalLocations": [{"name": row["function"], "kind": "function"}]}
    if row["file"] and row["line"]:
        path = PurePath(row["file"])
        uri = path.as_uri() if path.is_absolute() else quote(row["file"], errors="surrogateescape")
        location["physicalLocation"] = {
            "artifactLocation": {"uri": uri},
            "region": {"startLine": row["line"]},
        }
    waiver = (
        [{"kind": "external", "justification": row["note"]}] if row["status"] == "waived" else []
    )
    return {
        "ruleId": _rule(row),
        "level": "error" if row["kind"] in _LEAKS else "warning",
        "message": _message(f"{row['part']} on {row['design']}: {row['summary']}"),
        "locations": [location],
        "partialFingerprints": {"seqctFinding/v1": row["id"]},
        "suppressions": waiver,
    }


def junit(tables: Tables) -> str:
    """A leak is a failure, and an inconclusive result an error."""
    verdict = tables.summary["verdict"]
    groups: dict[str, list[tuple[str, str, str]]] = {
        "verdict": [(tables.verb, verdict, "; ".join(tables.summary["reasons"][:20]))]
    }
    waived = set(tables.findings.query("status == 'waived'")["part"]) - set(
        tables.findings.query("status == 'open'")["part"]
    )
    groups["runs"] = [
        (
            f"{r['part']} on {r['design']}, {r['contract']} ({r['backend']})",
            "pass"
            if r["verdict"] == r["expected"] or r["part"] in waived
            else "inconclusive"
            if r["verdict"] == "pass"
            else r["verdict"],
            r["reason"],
        )
        for r in records(tables.runs)
    ]
    for name in ("gadgets", "attacks"):
        groups[name] = [
            (
                f"{r['suite']}/{r['name']} on {r['design']} ({r['backend']})",
                _against_expectation(r),
                r["description"],
            )
            for r in records(getattr(tables, name))
        ]
    groups["faults"] = [
        (r["name"], "pass" if r["found"] else "inconclusive", r["description"])
        for r in records(tables.faults)
    ]
    root = ElementTree.Element("testsuites", name="seqct")
    for group, cases in groups.items():
        if not cases:
            continue
        suite = ElementTree.SubElement(root, "testsuite", name=group, tests=str(len(cases)))
        for name, outcome, text in cases:
            case = ElementTree.SubElement(
                suite, "testcase", classname=f"seqct.{group}", name=printable(name)
            )
            if outcome != "pass":
                tag = "failure" if outcome in _LEAKS else "error"
                ElementTree.SubElement(case, tag, type=outcome, message=printable(text))
        suite.attrib |= {
            f"{tag}s": str(len(suite.findall(f"*/{tag}"))) for tag in ("failure", "error")
        }
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True)


def _against_expectation(row: Any) -> str:
    if row["leaks"] != row["expected"]:
        return "violation" if row["leaks"] else "inconclusive"
    return "inconclusive" if row.get("verdict") == "inconclusive" else "pass"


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
    reasons = summary["reasons"]
    lines += [f"- {text(reason)}" for reason in reasons[:_MOST_MARKDOWN_REASONS]]
    lines += [f"- and {len(reasons) - _MOST_MARKDOWN_REASONS} more"] * (
        len(reasons) > _MOST_MARKDOWN_REASONS
    )
    if not tables.runs.empty:
        columns = ["part", "design", "backend", "verdict", "expected", "cases"]
        rows = [columns, ["---"] * len(columns), *tables.runs[columns].to_numpy().tolist()]
        lines += ["", *(f"| {' | '.join(map(text, row))} |" for row in rows)]
    return "\n".join([*lines, ""])
