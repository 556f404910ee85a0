"""The findings as SARIF 2.1.0, with everything that GitHub's code scanning requires."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from seqct.harness.results.result import LEAKS
from seqct.harness.results.store import RESULTS
from seqct.reports.causes import reasons_without_a_finding
from seqct.reports.tables import Json, Tables, sites

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
# GitHub refuses a file with more than 25,000.
_MOST_RESULTS = 24_999
_MOST_NOTIFICATIONS = 1000
_REPLAY = "`seqct replay FINDING` reproduces it, and index.html has the evidence."
# What a kind of rule means, and what to do about it.
_KINDS = {
    "violation": ("Two inputs with equal contract traces have different hardware traces.", _REPLAY),
    "not-constant-time": ("A secret changes the contract trace.", _REPLAY),
    "verdict": ("The run did not pass, and no finding says why.", "index.html has the reasons."),
}
_PROBLEM = ("This kept a test from being judged, so a leak may have gone unseen.", _REPLAY)


def sarif(tables: Tables) -> str:
    """A control's findings are left out: they are the test's, not the user's."""
    findings = [row for row in tables.findings if row["status"] != "control"]
    verdict = tables.summary["verdict"]
    untold = reasons_without_a_finding(tables.summary["reasons"], findings)
    results = [each for row in findings for each in _of_finding(row, tables)]
    if len(results) > _MOST_RESULTS:
        untold.insert(0, f"only {_MOST_RESULTS:,} of {len(results):,} findings are listed")
    del results[_MOST_RESULTS:]
    # Code scanning reads results alone, and would show a leaking gadget as a clean run.
    level = "error" if verdict in LEAKS else "warning"
    if verdict != "pass" and all(each["level"] != level for each in results):
        text = f"{verdict}: {'; '.join(untold[:10])}"
        results.append(_result("verdict", level, text, "verdict", tables.folder / RESULTS))
    # GitHub refuses a run that says it failed, as a notification of level `error` would. An
    # inconclusive one has a warning among its results instead.
    notifications = [
        {"level": "warning", "message": _message(reason)} for reason in untold[:_MOST_NOTIFICATIONS]
    ] + [{"level": "note", "message": _message(limit)} for limit in tables.limits]
    rules = [_rule(name) for name in sorted({each["ruleId"] for each in results})]
    run = {
        "tool": {"driver": {"name": "seqct", "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": results,
        "properties": {"verdict": verdict},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(name: str) -> Json:
    meaning, advice = _KINDS.get(name.partition("/")[0], _PROBLEM)
    return {
        "id": name,
        "shortDescription": _message(name.replace("/", " through ")),
        "fullDescription": _message(meaning),
        "help": _message(advice),
    }


def _message(text: str) -> Json:
    """Braces would be placeholders, and brackets links."""
    return {"text": re.sub(r"[\[\]\\]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")}


def _result(
    rule: str, level: str, text: str, identifier: str, file: PurePath, line: int = 1
) -> Json:
    path = PurePath(os.path.normpath(file))
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path))
    where = {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}
    return {
        "ruleId": rule,
        "level": level,
        "message": _message(text),
        "locations": [{"physicalLocation": where}],
        # GitHub reads only the second.
        "partialFingerprints": {
            "seqctFinding/v1": identifier,
            "primaryLocationLineHash": f"{identifier}:1",
        },
        "suppressions": [],
    }


def _of_finding(row: Any, tables: Tables) -> Iterator[Json]:
    """One result for each of its instructions."""
    waived = row["status"] == "waived"
    for number, (site, summary) in enumerate(sites(row)):
        result = _result(
            f"violation/{row['source']}" if row["kind"] == "violation" else row["kind"],
            "note" if waived else "error" if row["kind"] in LEAKS else "warning",
            f"{row['part']} on {row['design']}: {summary}",
            f"{row['id']}/{number}" if number else row["id"],
            # GitHub refuses the whole file if one result has no file, and it ignores suppressions.
            *(
                (PurePath(site.file), site.line)
                if site.file and site.line
                else (tables.folder / RESULTS, 1)
            ),
        )
        if site.function:
            result["locations"][0]["logicalLocations"] = [
                {"name": site.function, "kind": "function"}
            ]
        if waived:
            result["suppressions"] = [{"kind": "external", "justification": row["note"]}]
        yield result
