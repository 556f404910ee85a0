"""Groups findings by what a designer would have to change, and says each cause in one sentence."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from seqct.harness.results.result import LEAKS
from seqct.harness.support.summary import Json

_SOURCES = {
    "pht": "a conditional branch is mispredicted",
    "btb": "an indirect branch goes to a mispredicted target",
    "rsb": "a return goes to a mispredicted address",
    "stl": "a load overtakes an older store and reads the stale value",
    "btu": "a recorded trace steers fetch the wrong way",
    "lvi": "the attacker injects a value into a faulting load",
}
_TRANSMITTERS = {
    "load": "the address of a load",
    "store": "the address of a store",
    "flush": "the address of a flush",
    "prefetch": "the address of a prefetch",
    "fetch": "which code is fetched",
    "branch": "where a branch goes",
    "division": "the time of a division",
}
# What a sign-off puts around the summary of a finding.
_AROUND_SUMMARY = re.compile(r"^.*? \((?:embedded|gem5)\): |( \(its waiver expired on \S+\))+$")


@dataclass(frozen=True)
class Cause:
    findings: list[Json]  # Rows of the findings table. The first is the best one to show.

    @property
    def example(self) -> Json:
        return self.findings[0]

    @property
    def sentence(self) -> str:
        first = self.example
        shown = _either(map(_transmitter_of, self.findings))
        if first["kind"] == "not-constant-time":
            return (
                f"{first['function']} is not constant time on any processor: "
                f"a secret decides {shown}."
            )
        if first["source"] not in _SOURCES:
            return f"On {first['design']}, a secret shows without any speculation, through {shown}."
        begins, leaks = "crypto code", "the wrong path"
        if first["redirect"]:
            begins, leaks = "other code", "crypto code on the wrong path"
        elif not first["in_scope"]:
            begins = "other code"
        return (
            f"On {first['design']}, {_SOURCES[first['source']]} in {begins}, "
            f"and {leaks} shows a secret through {shown}."
        )

    def is_shown_by(self, gadget: Json) -> bool:
        first = self.example
        return (
            gadget["leaks"]
            and (gadget["design"], gadget["source"]) == (first["design"], first["source"])
            and (gadget["suite"] == "redirect") == first["redirect"]
        )


def causes_of(findings: Iterable[Json]) -> list[Cause]:
    """Of the leaks that are neither waived nor a control's."""
    groups: dict[tuple[object, ...], list[Json]] = {}
    for row in findings:
        if row["status"] != "open" or row["kind"] not in LEAKS:
            continue
        in_software = row["kind"] == "not-constant-time"
        keys = ("part", "function") if in_software else ("design", "source", "redirect", "in_scope")
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return [Cause(sorted(rows, key=_difficulty)) for rows in groups.values()]


def reasons_without_a_finding(reasons: Sequence[str], findings: Iterable[Json]) -> list[str]:
    told = {row["summary"] for row in findings}
    return [
        each for each in reasons if each not in told and _AROUND_SUMMARY.sub("", each) not in told
    ]


def _difficulty(row: Json) -> tuple[bool, ...]:
    """A generated program can be minimised, and a load is the transmitter that readers know."""
    return not row["folder"], row["part"] != "campaign", row["transmitter"] != "load"


def _transmitter_of(row: Json) -> str:
    if row["resource"]:
        return f"how long an older instruction waits for the {row['resource']}"
    name = row["transmitter"]
    return _TRANSMITTERS.get(name, f"the core's {name} events")


def _either(phrases: Iterable[str]) -> str:
    *others, last = dict.fromkeys(phrases)
    return f"{', '.join(others)} or {last}" if others else last
