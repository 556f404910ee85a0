"""The results as JUnit XML. A leak is a failure, and an inconclusive result an error."""

from typing import Any
from xml.etree import ElementTree

from seqct.harness.results.result import LEAKS
from seqct.harness.support.summary import printable
from seqct.reports.tables import Tables, sites

_Case = tuple[str, str, str]  # Its name, its verdict, and why.


def junit(tables: Tables) -> str:
    root = ElementTree.Element("testsuites", name="seqct")
    for group, cases in _groups(tables).items():
        if not cases:
            continue
        suite = ElementTree.SubElement(root, "testsuite", name=group)
        for name, verdict, text in cases:
            case = ElementTree.SubElement(
                suite, "testcase", classname=f"seqct.{group}", name=printable(name)
            )
            if verdict != "pass":
                tag, why = "failure" if verdict in LEAKS else "error", printable(text)
                # Some readers show the attribute, and others the text.
                ElementTree.SubElement(case, tag, type=verdict, message=why).text = why
            elif text and group in ("verdict", "findings"):
                ElementTree.SubElement(case, "system-out").text = printable(text)
    for parent in (root, *root):
        for count, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
            parent.set(count, str(len(parent.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True)


def _groups(tables: Tables) -> dict[str, list[_Case]]:
    summary = tables.summary
    return {
        "verdict": [
            (tables.verb, summary["verdict"], "; ".join(summary["reasons"][:20] + tables.limits))
        ],
        "runs": [_of_run(row) for row in tables.runs],
        "findings": [_of_finding(row) for row in tables.findings if row["status"] != "control"],
        "gadgets": [_of_suite(row) for row in tables.gadgets],
        "attacks": [_of_suite(row) for row in tables.attacks],
        "faults": [
            (row["name"], "pass" if row["found"] else "inconclusive", row["description"])
            for row in tables.faults
        ],
    }


def _of_finding(row: Any) -> _Case:
    verdict = (
        "pass"
        if row["status"] == "waived"
        else row["kind"]
        if row["kind"] in LEAKS
        else "inconclusive"
    )
    text = "; ".join(summary for _, summary in sites(row))
    return f"{row['id']} in {row['part']}", verdict, f"waived: {text}" if row["note"] else text


def _of_run(row: Any) -> _Case:
    name = f"{row['part']} on {row['design']}, {row['contract']} ({row['backend']})"
    if row["verdict"] == row["expected"]:
        return name, "pass", ""
    if row["verdict"] == "pass":
        return name, "inconclusive", f"this control should be {row['expected']}"
    return name, row["unwaived_verdict"], row["reason"]


def _of_suite(row: Any) -> _Case:
    name = f"{row['suite']}/{row['name']} on {row['design']} ({row['backend']})"
    if row["leaks"] and not row["expected"]:
        return name, "violation", row["description"]
    blind = row["leaks"] != row["expected"] or row.get("verdict") == "inconclusive"
    return name, "inconclusive" if blind or row.get("problem") else "pass", row["description"]
