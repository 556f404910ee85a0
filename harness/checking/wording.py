"""What `check` tells a maintainer, in plain words."""

from collections.abc import Mapping, Sequence

from seqct.harness.checking.examination import Examination, Outcome
from seqct.harness.checking.result import Control, Unreached
from seqct.harness.results.result import Finding
from seqct.harness.support.summary import count

_SHOWN = 3


def answers(
    design: str,
    reported: Sequence[Finding],
    doubts: Sequence[str],
    control: Control | None,
    cpus: Mapping[str, str],
) -> list[str]:
    """`reported` includes what is waived. Without a control, no core was simulated."""
    software = [each for each in reported if each.kind == "not-constant-time"]
    timed = [each for each in reported if each.kind == "violation" and each.source == "latency"]
    unsure = [each for each in reported if each.verdict == "inconclusive"]
    if software:
        constant_time = f"no, secrets steer it in {count(len(software), 'place')}"
    elif timed:
        constant_time = (
            f"no, it does variable-time arithmetic on secrets in {count(len(timed), 'place')}"
        )
    elif doubts or any(not each.mispredicted for each in unsure):
        constant_time = "not known"
    else:
        constant_time = "yes, on every path that was tested"

    def leaks(findings: Sequence[Finding], is_open: bool) -> str:
        sources = dict.fromkeys(each.source for each in findings if each.kind == "violation")
        if speculative := [each for each in sources if each != "latency"]:
            return f"leaks through speculation ({', '.join(speculative)})"
        if software or timed:
            return "leaks, as code that is not constant time does anywhere"
        return "not known" if is_open else "no leak was found"

    affected = [cpu for cpu, verdict in cpus.items() if verdict == "not-constant-time"]
    if affected and "pass" in cpus.values():
        constant_time += f", only on {' and '.join(affected)}"
    lines = [f"Constant time: {constant_time}"]
    if control:
        lines.append(
            f"On an unprotected processor: {leaks(control.findings, control.verdict != 'pass')}"
        )
        if design != "baseline":
            lines.append(f"On {design}: {leaks(reported, bool(doubts or unsure))}")
    return lines


def merged_limits(by_cpu: Mapping[str, Sequence[str]]) -> list[str]:
    """One that does not hold for every processor says where it does."""
    cpus: dict[str, list[str]] = {}
    for cpu, limits in by_cpu.items():
        for limit in limits:
            cpus.setdefault(limit, []).append(cpu)
    return [
        limit if len(where) == len(by_cpu) else f"on {' and '.join(where)}, {limit}"
        for limit, where in cpus.items()
    ]


def _some(items: Sequence[object]) -> str:
    return "; ".join(map(str, items[:_SHOWN])) + "; and more" * (len(items) > _SHOWN)


def limits_of_control(control: Outcome | None, design: str) -> list[str]:
    if not control or not control.skipped or control.reported:
        return []
    return [
        f"the unprotected processor skipped what the run's loops only repeat, which does not bear "
        f"on the verdict for {design}; --design baseline tests all of it"
    ]


def limits(
    examination: Examination, unreached: Sequence[Unreached], unread: Sequence[str], discarded: int
) -> list[str]:
    victim, survey = examination.victim, examination.survey
    lines = [f"the sequential path never reads {each}" for each in unread]
    if unreached:
        sides = [f"{each.branch}, {each.side}" for each in unreached]
        lines.append(
            f"no public input reached {count(len(sides), 'side')} of the branches "
            f"that they decide: {_some(sides)}"
        )
    if discarded:
        lines.append(
            f"discarded {count(discarded, 'public input')} whose sequential run faulted, timed out "
            "or left its object; --public SYMBOL=MIN..MAX bounds one"
        )
    if survey.get("more_calls"):
        lines.append(
            f"the program was stopped after {count(survey['calls'], 'call')} of "
            f"'{victim.target.entry}', by --max-instructions or by something unsupported"
        )
    if victim.generators:
        names = [victim.data_name(each) for each in victim.generators]
        lines.append(
            f"taken as a generator's secret state, since start-up seeded it "
            f"(--public overrides that): {_some(names)}"
        )
    if victim.random_data:
        names = [victim.data_name(each) for each in victim.random_data]
        lines.append(
            f"taken as public, though start-up made it from random bytes "
            f"(--secret overrides that): {_some(names)}"
        )
    return lines
