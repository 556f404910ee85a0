"""`report`: renders stored results in every format."""

from dataclasses import dataclass
from pathlib import Path
from typing import get_type_hints

import seqct
from seqct.harness.options import StrPath
from seqct.harness.results.result import Verdict
from seqct.harness.results.store import RESULTS, read_results
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import reading, typed, write_atomically
from seqct.harness.support.summary import conclusion
from seqct.reports import exports
from seqct.reports.junit import junit
from seqct.reports.page import page
from seqct.reports.sarif import sarif
from seqct.reports.tables import Tables, read_tables


@dataclass(frozen=True)
class Report:
    verdict: Verdict  # The stored one.
    reasons: list[str]
    files: list[str]
    # Against other results: the identifiers of the findings, and what each one says.
    new: list[str]
    fixed: list[str]
    unchanged: list[str]
    summaries: dict[str, str]

    def lines(self) -> list[str]:
        lines = [
            f"{change} {identifier}: {self.summaries[identifier]}"
            for change in ("new", "fixed", "unchanged")
            for identifier in getattr(self, change)
        ]
        return [
            *lines,
            f"Wrote {self.files[0]} and {len(self.files) - 1} more files",
            *conclusion(self.verdict, []),
        ]


def _summaries(results: Tables) -> dict[str, str]:
    return {row["id"]: row["summary"] for row in results.findings if row["status"] != "control"}


def report(folder: StrPath, *, against: StrPath | None = None) -> Report:
    try:
        return _render(folder, against)
    except (UsageError, MemoryError):
        raise
    except Exception:
        # The fault is ours, unless the results are not what their verb returns.
        for each in filter(None, (folder, against)):
            _require_intact(each)
        raise


def _require_intact(folder: StrPath) -> None:
    stored = read_results(folder)
    with reading(Path(folder, RESULTS)):
        typed(get_type_hints(getattr(seqct, stored["verb"]))["return"], stored["result"])


def _render(folder: StrPath, against: StrPath | None) -> Report:
    results = read_tables(folder)
    now, before = (
        ({}, {}) if against is None else (_summaries(results), _summaries(read_tables(against)))
    )
    changes = {
        "new": [each for each in now if each not in before],
        "fixed": [each for each in before if each not in now],
        "unchanged": [each for each in now if each in before],
    }
    summaries = before | now
    described = {
        change: [f"{key}: {summaries[key]}" for key in keys] for change, keys in changes.items()
    }
    contents = {
        "index.html": page(results, None if against is None else described),
        "results.sarif": sarif(results),
        "junit.xml": junit(results),
        "summary.md": exports.markdown(results),
    } | {
        f"tables/{name}.csv": exports.csv(rows)
        for name, rows in results.frames().items()
        if name == "findings" or rows
    }
    for name, text in contents.items():
        write_atomically(Path(folder, name), text.encode(errors="backslashreplace"))
    files = [str(Path(folder, name)) for name in contents]
    return Report(
        results.summary["verdict"],
        results.summary["reasons"],
        files,
        **changes,
        summaries=summaries,
    )
