"""The parts of a sign-off: gadgets, campaigns, attacks and real crypto code."""

import functools
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from seqct.attacks.results import AttackResult
from seqct.attacks.run import run_attacks
from seqct.harness.backends.registry import BACKENDS, DEFAULT, REFERENCE
from seqct.harness.binary.target import PROCESSORS, Target
from seqct.harness.campaign.batches import Plan
from seqct.harness.campaign.fuzz import Campaign, CampaignResult
from seqct.harness.checking.check import check_target
from seqct.harness.checking.result import CheckResult
from seqct.harness.cost.evaluate import Row, run_studies
from seqct.harness.options import Options
from seqct.harness.results.result import Tally, Verdict, totals_of, worst
from seqct.harness.results.store import Store
from seqct.harness.suites.gadgets import GadgetResult, run_gadgets
from seqct.harness.suites.regressions import detections, run_regression
from seqct.harness.support.summary import count
from seqct.harness.support.workers import run_in_order
from seqct.harness.verbs.minimize import minimize
from seqct.harness.verbs.replay import replay
from seqct.reports.causes import causes_of
from seqct.reports.claim import claim_of, outside_claim, provenance_of
from seqct.reports.defences.evidence import Evidence
from seqct.reports.defences.gather import gather
from seqct.reports.judge import Judge
from seqct.reports.policy import Policy
from seqct.reports.record import SignoffResult, TargetResult
from seqct.reports.render import report
from seqct.reports.tables import read_tables

_CASES_TO_CONFIRM_A_TARGET = 4
_MOST_MINIMISED = 10


def run_parts(
    policy: Policy,
    subjects: Sequence[Options],
    options: Options,
    store: Store,
    binaries: dict[str, str],
) -> SignoffResult:
    """`binaries` has the SHA-256 of each target."""
    result = _Signoff(policy, subjects, store, binaries).run()
    _minimise_examples(result, options)
    report(result.out)
    return result


def _minimise_examples(result: SignoffResult, options: Options) -> None:
    """The report shows each root cause by one finding, and a short one is easier to act on."""
    causes = causes_of(read_tables(result.out).findings)
    examples = [each.example for each in causes if each.example["kind"] == "violation"]
    # gem5 would take minutes for each.
    quick = [each for each in examples if each["folder"] and each["backend"] == DEFAULT.name]
    if quick and options.progress:
        print("minimising findings", file=sys.stderr)
    for example in quick[:_MOST_MINIMISED]:
        minimize(example["folder"])


def _check(cases: int | None, task: tuple[str, Target, Options]) -> CheckResult:
    _, target, options = task
    return check_target(target, options, cases)


class _Signoff:
    def __init__(
        self, policy: Policy, subjects: Sequence[Options], store: Store, binaries: dict[str, str]
    ) -> None:
        self._policy = policy
        self._subjects = subjects
        self._first = subjects[0]
        self._designs = list(dict.fromkeys(each.design for each in subjects))
        self._judge = Judge(policy, self._designs)
        self._targets = policy.named_targets(self._judge.doubt)
        self._store, self._hashes = store, binaries
        self._gadgets: list[GadgetResult] = []
        self._campaigns: list[CampaignResult] = []
        self._checks: list[TargetResult] = []
        self._performance: list[Row] = []

    def _say(self, text: str) -> None:
        if self._first.progress:
            print(text, file=sys.stderr)

    def _inside(self, options: Options, name: str) -> Options:
        """Each part has a results folder of its own."""
        label = "-".join((name, Path(options.design).name, options.contract, options.backend))
        return replace(options, out=self._store.folder / "parts" / re.sub(r"[^\w+.-]", "_", label))

    def run(self) -> SignoffResult:
        first, judge, policy = self._first, self._judge, self._policy
        if first.fault:
            options = self._inside(first, "regression")
            store = Store(options.out, "check", options.describe())
            store.save(regression := run_regression(options, store))
            judge.result(f"the regression of {first.fault}", regression)
        self._test(first.backend)
        attacks = self._attack()
        self._say("planted faults")
        faults = detections(first) if policy.required_detection else []
        judge.faults(faults)
        defences = self._software_defences()
        confirmed, gem5_status = self._confirm()

        tally = Tally()
        for campaign in self._campaigns:
            tally.update(campaign.counts if campaign.backend == first.backend else {})
        libraries = {
            path: digest for each in self._checks for path, digest in each.check.libraries.items()
        }
        result = SignoffResult(
            verdict=judge.verdict,
            reasons=judge.reasons,
            claim=claim_of(self._subjects),
            outside_claim=outside_claim(self._subjects, policy) + self._limits(),
            gem5=gem5_status,
            design=", ".join(self._designs),
            backend=first.backend,
            contract=", ".join(dict.fromkeys(each.contract for each in self._subjects)),
            **totals_of(tally),
            findings=judge.findings,
            problems=judge.problems,
            waived=judge.waived,
            confirmed_on_gem5=confirmed,
            gadgets=self._gadgets,
            campaigns=self._campaigns,
            targets=self._checks,
            attacks=attacks,
            faults=faults,
            performance=self._performance,
            software_defences=defences,
            provenance=provenance_of(first, policy, self._hashes | libraries),
            out=str(self._store.folder),
            own_claim=self._own_claim(),
        )
        self._store.save(result)
        return result

    def _own_claim(self) -> Verdict | None:
        if all(each.claimed() == each for each in self._subjects):
            return self._judge.verdict
        tested = [each for each in self._campaigns if each.own_claim]
        if {each.design for each in tested} != set(self._designs):
            return None
        return worst(each.own_claim for each in tested if each.own_claim)

    def _limits(self) -> list[str]:
        parts = [(f"the {each.backend} campaign", each.limits) for each in self._campaigns]
        parts += [(each.name, each.check.limits) for each in self._checks]
        limits = [f"In {name}, {each}." for name, some in parts for each in some]
        verdicts = (item for each in self._checks for item in each.check.cpus.items())
        tested = sorted({cpu for cpu, verdict in verdicts if verdict in get_args(Verdict)})
        others = f"Code that a target picks on other processors than AMD's {', '.join(tested)}."
        limits = [others] * bool(tested) + limits
        return list(dict.fromkeys(limits))

    def _test(self, backend: str) -> None:
        """The parts that run on both backends."""
        policy, judge = self._policy, self._judge
        confirming = backend != self._first.backend
        subjects = [replace(each, backend=backend) for each in self._subjects]
        # What a gadget should do is stated for ct-seq, under the full observer.
        plain = replace(subjects[0], contract="ct-seq", observer="full")
        designs = list(dict.fromkeys(["baseline", *self._designs]))
        for gadget in run_gadgets(plain, designs, policy.suites).results:
            self._gadgets.append(gadget)
            judge.gadget(gadget)
        for subject in subjects:
            cases = getattr(policy, BACKENDS[backend].policy_cases)
            campaign = Campaign(
                self._inside(subject, "campaign"),
                Plan(suites=policy.suites),
                cases,
                policy.time,
                restart=True,
            )
            self._campaigns.append(campaign.run())
            judge.result("the campaign", self._campaigns[-1])
            self._check_targets(subject, _CASES_TO_CONFIRM_A_TARGET if confirming else None)
        timed = list(dict.fromkeys([*designs, "stall"]))
        evaluation = run_studies(
            replace(plain, fault="", trace_procedure="taint"), self._targets, timed, ["designs"]
        )
        self._performance += evaluation.results
        for reason in evaluation.reasons:
            judge.doubt(f"{reason} ({backend})")

    def _check_targets(self, subject: Options, cases: int | None) -> None:
        """A check keeps one core busy, so they run side by side."""
        tasks = [(name, each, self._inside(subject, name)) for name, each in self._targets.items()]
        work = functools.partial(_check, cases)
        for (name, target, _), check in run_in_order(work, tasks, subject.jobs):
            where = f"{name} on {subject.design} ({subject.backend})"
            if check is None:
                self._judge.doubt(f"{where}: its process died")
                continue
            self._say(where)
            self._checks.append(TargetResult(name, target.expected_verdict, check))
            self._judge.target(self._checks[-1])

    def _attack(self) -> list[AttackResult]:
        if not self._policy.attacks:
            return []
        designs = list(dict.fromkeys(["baseline", *self._designs]))
        attacks = run_attacks(self._first, designs, (*self._policy.suites, "btu")).results
        for attack in attacks:
            self._judge.attack(attack)
        return attacks

    def _software_defences(self) -> list[Evidence]:
        """These are about today's processors, and have no bearing on the verdict."""
        if not self._policy.software_defences or self._first.fault:
            return []
        self._say("software defences")
        return gather(self._first.seed, self._first.jobs)

    def _confirm(self) -> tuple[dict[str, bool], str]:
        """Which findings gem5 reproduces, and a sentence on the whole."""
        judge, required = self._judge, self._policy.required_backends
        if self._first.simulator is REFERENCE:
            if DEFAULT.name in required and not self._first.obstacle_on(DEFAULT):
                self._test(DEFAULT.name)
            return {}, "the sign-off ran on it."
        obstacles = (each.obstacle_on(REFERENCE) for each in self._subjects)
        obstacle = REFERENCE.unavailable() or next(filter(None, obstacles), None)
        if obstacle:
            if REFERENCE.name in required:
                judge.doubt(f"the policy requires gem5, and {obstacle}")
            return {}, f"did not run, because {obstacle}."
        before = judge.verdict
        stored = [each for each in judge.findings if each.path]
        confirmed = {
            each.id: replay(str(each.path), backend=REFERENCE.name).verdict == each.verdict
            for each in stored
            if each.cpu in ("", PROCESSORS[0])
        }
        newer = sum(each.id not in confirmed for each in stored)
        self._test(REFERENCE.name)
        if judge.verdict != before:
            return confirmed, f"disagrees: without it the verdict would be {before}."
        found = (
            f", and reproduced {sum(confirmed.values())} of {count(len(confirmed), 'finding')}"
            if confirmed
            else ""
        )
        found += f"; it lacks the instructions of {count(newer, 'finding')}" if newer else ""
        return (
            confirmed,
            f"confirmed the verdict on the gadgets, the targets and a sample of the campaign"
            f"{found}.",
        )
