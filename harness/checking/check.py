"""`check`: tests one function of a user's binary."""

import dataclasses
import functools
from collections import Counter
from dataclasses import dataclass
from typing import Unpack

from seqct.harness import engine
from seqct.harness.backends import registry
from seqct.harness.binary.target import Target, TargetOptions
from seqct.harness.binary.trace_file import TraceFile
from seqct.harness.binary.victim import Victim
from seqct.harness.checking.secret_use import SecretUse
from seqct.harness.options import Options, StrPath, require_positive
from seqct.harness.protect import Protection, regions_to_protect
from seqct.harness.results.result import Finding, Result, counted, summarise
from seqct.harness.results.store import Store
from seqct.harness.support.errors import UsageError
from seqct.harness.support.workers import run_alone

_FUNCTIONS_SHOWN = 8
# Each load can open a wrong path of its own.
_INJECTION_BUDGET: engine.CheckBudget = {
    "instructions": 100_000,
    "fewest_pairs": 3,
    "most_pairs": 240,
}


@dataclass(frozen=True, kw_only=True)
class CheckResult(Result):
    elf: str
    entry: str
    branches: dict[str, int]  # How many static crypto branches have each status.
    # The crypto functions that ran, busiest first. This shows which implementation was tested.
    functions: list[str]
    # Unless something was found: the secrets that only a wrong path could have read.
    unread_secrets: list[str] = dataclasses.field(default_factory=list)
    secrets_read_early: list[str] = dataclasses.field(default_factory=list)
    protect: Protection | None = None

    def notes(self) -> list[str]:
        counts = ", ".join(f"{count} {status}" for status, count in self.branches.items())
        more = ", ..." if len(self.functions) > _FUNCTIONS_SHOWN else ""
        return [
            f"Crypto branches: {counts or 'none'}",
            f"Ran: {', '.join(self.functions[:_FUNCTIONS_SHOWN]) or 'no crypto code'}{more}",
            *(f"The sequential path never reads the secret {name}" for name in self.unread_secrets),
            *(self.protect.lines() if self.protect else []),
        ]


def check(
    elf: StrPath,
    *,
    traces: StrPath | None = None,
    mode: str | None = None,
    cases: int | None = None,
    **given: Unpack[TargetOptions],
) -> CheckResult:
    """`elf` is an executable, or a target file whose keys the other arguments replace."""
    require_positive(cases, "cases")
    target, options = Target.with_options(elf, given, traces=traces, mode=mode)
    return check_target(target, options, cases)


def check_target(target: Target, options: Options, cases: int | None = None) -> CheckResult:
    victim = Victim(target, options.seed)
    victim.require_secret()
    traces = _stored_traces(victim)
    request = target.model_dump(mode="json") | {"sha256": victim.sha256, "cases": cases}
    store = Store(options.out, "check", options.describe() | request)
    work = functools.partial(run_check, victim.program, options, cases, traces)
    result = report_check(victim, options, None if victim.problem else run_alone(work), store)
    if result.verdict == "not-constant-time":
        protection = regions_to_protect(victim, result.findings + result.problems, options.seed)
        result = dataclasses.replace(result, protect=protection)
    if result.verdict == "pass" and options.simulator.hides_leaks:
        result = _second_opinion(result, victim, options, cases, traces)
    store.save(result)
    return result


def _second_opinion(
    passed: CheckResult,
    victim: Victim,
    options: Options,
    cases: int | None,
    traces: engine.TraceSet | None,
) -> CheckResult:
    """gem5's x86 has false dependencies that hide even a compiled textbook Spectre v1."""

    def leaks(design: str, backend: str) -> list[Finding]:
        other = dataclasses.replace(options, design=design, backend=backend)
        work = functools.partial(run_check, victim.program, other, cases, traces)
        return report_check(victim, other, run_alone(work), None).findings

    def window(finding: Finding) -> tuple[str, str]:
        return finding.source, (finding.mispredicted or finding).function

    if options.design in registry.DEFAULT.designs:
        hidden, told = leaks(options.design, registry.DEFAULT.name), "gem5 shows no leak"
    else:
        # A user's own CPU runs on gem5 alone. It can claim the leaks that gem5 shows without it.
        hidden, told = (
            leaks("baseline", registry.DEFAULT.name),
            "gem5 does not show this even on baseline",
        )
        shown = set(map(window, leaks("baseline", options.backend))) if hidden else set()
        hidden = [each for each in hidden if window(each) not in shown]
    reasons = [f"{told}, but the embedded backend finds a {each}" for each in hidden]
    return (
        dataclasses.replace(passed, verdict="inconclusive", reasons=reasons) if hidden else passed
    )


def _stored_traces(victim: Victim) -> engine.TraceSet | None:
    """Also puts the victim into the mode that they are for."""
    target = victim.target
    file = None if victim.problem else TraceFile.find(target.traces, victim.process, target.entry)
    if not file:
        if target.mode and not victim.problem:
            raise UsageError(
                f"the mode '{target.mode}' needs traces: write them with `seqct trace`"
            )
        return None
    mode = file.mode(target.mode)
    if target.crypto and set(target.crypto) != set(file.patterns):
        raise UsageError(
            f"the traces take {', '.join(file.patterns) or 'everything'} as crypto code: "
            "leave out --crypto, or write them again with `seqct trace`"
        )
    victim.set_values(mode["values"])
    victim.program["crypto"] = engine.stored_ranges(mode["crypto"])
    return engine.stored_traces(mode["traces"])


def run_check(
    program: engine.Program,
    options: Options,
    cases: int | None,
    traces: engine.TraceSet | None = None,
) -> engine.CheckResult:
    """The engine's CheckResult."""
    pairs = cases and (cases + 1) // 2
    budget: engine.CheckBudget = (
        {"fewest_pairs": pairs, "most_pairs": pairs}
        if pairs
        else _INJECTION_BUDGET
        if options.lvi
        else options.simulator.budgets.check
    )
    return options.tester().check(program, budget | {"seed": options.seed}, traces)


def report_check(
    victim: Victim, options: Options, outcome: engine.CheckResult | None, store: Store | None
) -> CheckResult:
    """`outcome` is None if the victim did not start or the simulator died."""
    if outcome is None:
        reported = [victim.problem or Finding.of_crash("the simulator died")]
    else:
        reported = _group(victim, options, outcome, store)
    outcome = outcome or {"tally": {}, "branches": []}
    functions: Counter[str] = Counter()
    for branch in outcome["branches"]:
        functions[victim.name_of(branch["pc"])[1]] += branch["executions"]
    may_be_clean = all(each.kind == "taint-only" for each in reported)
    use = SecretUse.of(victim, options.seed) if may_be_clean else SecretUse()
    return CheckResult(
        **options.describe(),
        **summarise(counted(outcome["tally"]), reported, use.doubts),
        unread_secrets=use.unread,
        secrets_read_early=victim.read_early,
        elf=str(victim.target.elf),
        entry=victim.target.entry,
        branches=dict(Counter(branch["status"] for branch in outcome["branches"])),
        functions=[name for name, _ in functions.most_common()],
        out=str(store.folder) if store else None,
    )


def _group(
    victim: Victim, options: Options, outcome: engine.CheckResult, store: Store | None
) -> list[Finding]:
    """One finding for each function and cause. Its identifier outlasts a recompilation."""
    described = options.describe()
    groups: dict[str, list[tuple[Finding, engine.Finding]]] = {}
    for case in outcome["findings"]:
        cause = case["cause"]
        identity = (
            victim.target.elf.name,
            victim.locate(cause["pc"], "").function,
            *(described[key] for key in ("design", "contract")),
            *(cause[key] for key in ("kind", "source", "transmitter", "origin_in_crypto")),
        )
        finding = Finding.of(cause, identity, victim.locate)
        groups.setdefault(finding.id, []).append((finding, case))
    findings = []
    for (finding, case), *others in groups.values():
        finding = dataclasses.replace(finding, also=[other.location for other, _ in others])
        if store:
            whole = case | {"program": victim.program, "traces": outcome["traces"]}
            finding = store.add(finding, described, whole, victim)
        findings.append(finding)
    return findings
