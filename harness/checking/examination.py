"""One victim, surveyed once and then attacked on any number of designs."""

import functools
from collections import Counter
from dataclasses import dataclass, field, replace

from seqct.harness import engine
from seqct.harness.backends import registry
from seqct.harness.binary.trace_file import TraceFile
from seqct.harness.binary.victim import Victim
from seqct.harness.checking.pairs import budget_for
from seqct.harness.checking.sites import Site, sites_of
from seqct.harness.options import Options
from seqct.harness.results.result import Finding, Tally, counted
from seqct.harness.results.store import Store
from seqct.harness.support.errors import UsageError
from seqct.harness.support.workers import run_alone

# Taint names every secret-dependent site in one run. More pairs only turn suspects into findings.
_SOFTWARE_BUDGET: engine.CheckBudget = {
    "instructions": 400_000,
    "fewest_pairs": 1,
    "most_pairs": 240,
}
_MOST_AIMED_PAIRS = 4
# The control's leaks come from prepared states and taint, and seldom from a random pair.
_SHARE_OF_THE_CONTROL = 0.125


@dataclass
class Outcome:
    """Of one design, over all the calls."""

    options: Options
    tally: Tally = field(default_factory=Tally)
    sites: list[Site] = field(default_factory=list)
    failure: Finding | None = None  # Why it did not run.
    branches: dict[int, engine.BranchReport] = field(default_factory=dict)
    discarded: int = 0
    skipped: bool = False  # Parts of its runs.

    @property
    def reported(self) -> list[Finding]:
        return [each.finding for each in self.sites] + ([self.failure] if self.failure else [])


class Examination:
    def __init__(self, victim: Victim, seed: int, cases: int | None) -> None:
        self.victim, self._cases = victim, cases
        self._traces = None if victim.problem else _stored_traces(victim)
        self.share = 1.0  # Of the default number of random pairs.
        self.survey: engine.Survey = {}
        self._failure = victim.problem
        if not victim.problem:
            self.survey = run_alone(functools.partial(victim.survey, seed)) or {}
            if not self.survey:
                self._failure = Finding.of_crash("the simulator died")
            elif endless := self.survey["endless"]:
                self._failure = Finding.of_ending(endless, victim.locate)

    def attack(
        self, options: Options, aimed_by: Outcome | None = None, stops_at_a_leak: bool = False
    ) -> Outcome:
        """A backend that cannot aim takes its inputs from the leaks of `aimed_by`, and one call."""
        outcome = Outcome(options, failure=self._failure)
        cases: dict[tuple[object, ...], engine.Finding] = {}
        # Only a design without traces can skip a part of a run.
        abridges = stops_at_a_leak and _is_sequential(options)
        plans = [] if self._failure else self.survey["abridged" if abridges else "plans"]
        plans = plans[: 1 if aimed_by else None]
        for plan in plans:
            share = self.share * (_SHARE_OF_THE_CONTROL if stops_at_a_leak else 1)
            # The later calls divide among them what the first has alone.
            share /= len(plans) if plan["calls"]["observed"] else 1
            request = self._request(options, plan, share, aimed_by)
            request["stops_at_a_leak"] = stops_at_a_leak
            request["rehearses"] &= not stops_at_a_leak
            traces = None if plan["skipped"] else self._traces
            work = functools.partial(options.tester().attack, self.victim.program, request, traces)
            if not (result := run_alone(work)):
                outcome.failure = Finding.of_crash("the simulator died")
                break
            outcome.tally.update(counted(result["tally"]))
            outcome.discarded += result["discarded"]
            outcome.skipped |= bool(plan["skipped"])
            outcome.branches = {each["pc"]: each for each in result["branches"]} | outcome.branches
            for case in result["findings"]:
                cause = case["cause"]
                case |= {"program": _scope(plan), "traces": result["traces"]}
                cases.setdefault((cause["pc"], cause["kind"], cause["source"]), case)
            if stops_at_a_leak and result["tally"]["violating_cases"]:
                break
        outcome.tally["programs"] = min(outcome.tally["programs"], 1)
        outcome.sites = sites_of(self.victim, options, _settled(cases))
        return outcome

    def _request(
        self, options: Options, plan: engine.Plan, share: float, aimed_by: Outcome | None
    ) -> engine.Attack:
        software_only = self.victim.target.software_only
        budget = budget_for(options, self._cases)
        if software_only and not self._cases:
            budget |= _SOFTWARE_BUDGET
        budget["instructions"] = int(budget.get("instructions", 0) * share)
        budget["most_pairs"] = max(int(budget["most_pairs"] * share), 1)
        budget["fewest_pairs"] = min(
            max(int(budget["fewest_pairs"] * share), 1), budget["most_pairs"]
        )
        leaks = [each.case for each in aimed_by.sites] if aimed_by else []
        return {
            "budget": budget,
            "plan": plan,
            "objects": self.victim.objects if plan["is_steered"] else [],
            "software_only": software_only,
            "prepares": not aimed_by,
            # A coarser contract lets the two runs of a pair take different paths.
            "rehearses": options.contract.startswith("ct")
            and _is_sequential(options)
            and not (self._cases or software_only or options.fault or aimed_by),
            "aimed": [
                each["pair"]
                for each in leaks
                if each["cause"]["kind"] == "violation" and not each["program"]["calls"]["observed"]
            ][:_MOST_AIMED_PAIRS],
        }

    @property
    def reads_no_secret(self) -> bool:
        return all(each["unread"] == [each["range"]] for each in self.survey.get("secrets", ()))

    @property
    def code(self) -> object:
        """Equal for two processors only if the same code runs on both."""
        return self.survey.get("code_digest") and (
            self.survey["code_digest"],
            self.victim.process.library_hashes(),
        )

    def functions(self, outcome: Outcome) -> list[str]:
        executions: Counter[str] = Counter()
        for branch in outcome.branches.values():
            executions[self.victim.name_of(branch["pc"])[1]] += branch["executions"]
        return [name for name, _ in executions.most_common()]

    def keep(
        self, outcome: Outcome, store: Store, stored: set[str], folder: str | None = None
    ) -> None:
        """Stores each finding that is not `stored` yet, with the memory that its runs touch."""
        options = outcome.options
        design = options.design if options.design in registry.DEFAULT.designs else "baseline"
        tester = replace(options, design=design, backend=registry.DEFAULT.name).tester()
        by_scope: dict[str, list[Site]] = {}
        for site in outcome.sites:
            if f"{folder}/{site.finding.id}" in stored:
                continue
            stored.add(f"{folder}/{site.finding.id}")
            by_scope.setdefault(str(site.case["program"]), []).append(site)
        kept = {}
        for sites in by_scope.values():
            first = sites[0].case
            bare: list[engine.Finding] = [
                {"cause": each.case["cause"], "pair": each.case["pair"]} for each in sites
            ]
            work = functools.partial(
                tester.excerpts, self.victim.program | first["program"], first["traces"], bare
            )
            for site, program in zip(sites, run_alone(work) or (), strict=False):
                case = site.case | {"program": program}
                whole = site.case | {"program": self.victim.program}
                kept[site.finding.id] = store.add(
                    site.finding, options.describe(), case, self.victim, whole, folder
                )
        outcome.sites = [
            replace(each, finding=kept.get(each.finding.id, each.finding)) for each in outcome.sites
        ]


def _is_sequential(options: Options) -> bool:
    return options.contract.endswith("-seq") and not options.lvi


def _scope(plan: engine.Plan) -> engine.Program:
    return {"calls": plan["calls"], "skipped": plan["skipped"], "stop_after": plan["stop_after"]}


def _settled(cases: dict[tuple[object, ...], engine.Finding]) -> list[engine.Finding]:
    """A site that one call left to taint may have been shown to leak in another."""
    return [
        case
        for (pc, kind, source), case in cases.items()
        if kind != "taint-only"
        or not {(pc, "violation", source), (pc, "not-constant-time", "sequential")} & cases.keys()
    ]


def _stored_traces(victim: Victim) -> engine.TraceSet | None:
    """Also puts the victim into the mode that they are for.

    On another processor than theirs, other code runs, and it gets fresh traces.
    """
    target = victim.target
    if not (file := TraceFile.find(target.traces, victim.process, target.entry, victim.cpu)):
        if target.mode:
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
    if file.cpu != victim.cpu:
        return None
    victim.program["crypto"] = engine.stored_ranges(mode["crypto"])
    return engine.stored_traces(mode["traces"])
