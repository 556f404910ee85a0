"""Turns the engine's findings, one for each instruction, into one for each place in the source.

An identifier has to outlast a recompilation, and must not come to cover another leak. So it is made
of the text of the line, and of the lines that it was inlined into. Without source lines a finding
is all such leaks of one function, and its identifier changes with their number and kind.
"""

import linecache
import re
from collections import Counter
from dataclasses import dataclass, replace

from seqct.harness import engine
from seqct.harness.binary.source_lines import Frame
from seqct.harness.binary.victim import Victim
from seqct.harness.options import Options
from seqct.harness.results.result import Finding

# What compilers add to the name of a function's copy.
_CLONE = re.compile(r"(\.(constprop|isra|part|cold|lto_priv|llvm)(\.\d+)?)+$|( \[clone [^]]*\])+$")


@dataclass(frozen=True)
class Site:
    finding: Finding
    case: engine.Finding  # Of its first instruction, without the program and traces.


def sites_of(victim: Victim, options: Options, cases: list[engine.Finding]) -> list[Site]:
    causes = [case["cause"] for case in cases]
    victim.look_up(pc for each in causes for pc in (each["pc"], each["origin"], *each["callers"]))
    groups: dict[tuple[tuple[object, ...], tuple[Frame, ...]], list[engine.Finding]] = {}
    for case, cause in zip(cases, causes, strict=True):
        identity: tuple[object, ...] = (
            victim.target.elf.name,
            _CLONE.sub("", victim.locate(cause["pc"], "").function),
            options.design,
            options.contract,
            *(cause["kind"], cause["source"], cause["transmitter"], cause["origin_in_crypto"]),
        )
        frames = tuple(each for each in victim.frames_at(cause["pc"]) if each.line)
        groups.setdefault((identity, frames), []).append(case)

    sites: dict[int, Site] = {}
    alike: Counter[tuple[object, ...]] = Counter()
    by_line = sorted(
        enumerate(groups), key=lambda each: [frame.line or 0 for frame in each[1][1][::-1]]
    )
    for position, (identity, frames) in by_line:
        first, *others = members = groups[identity, frames]
        signature = (*identity, *(_text(victim, first, frames) or _kinds(members)))
        finding = Finding.of(first["cause"], [*signature, alike[signature]], victim.locate)
        alike[signature] += 1
        cause = first["cause"]
        finding = replace(
            finding,
            cpu=victim.cpu,
            symbol=victim.name_of(cause["pc"])[1],
            callers=victim.callers_of(cause["pc"], cause["callers"]),
            also=[
                victim.locate(each["cause"]["pc"], each["cause"]["instruction"]) for each in others
            ],
        )
        sites[position] = Site(finding, first)
    return [sites[position] for position in sorted(sites)]


def _text(victim: Victim, case: engine.Finding, frames: tuple[Frame, ...]) -> list[object]:
    for each in frames:
        linecache.checkcache(each.file)
    lines = [linecache.getline(each.file or "", each.line or 0) for each in frames]
    if all(lines):
        return ["".join(line.split()) for line in lines]
    # Without the source, a line is known by its distance from the start of its function.
    start = victim.frames_at(victim.function_start(case["cause"]["pc"]))
    return [
        (frames[-1].line or 0) - (start[-1].line or 0 if start else 0),
        *(each.function for each in frames[:-1]),
    ]


def _kinds(cases: list[engine.Finding]) -> list[object]:
    return [*sorted(case["cause"]["instruction"].partition(" ")[0] for case in cases)]
