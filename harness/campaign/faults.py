"""`faults`: plants each known fault in the defence, and measures how soon a campaign finds it."""

import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from seqct.harness import engine as native
from seqct.harness.campaign.batches import Allowance, Plan, stream
from seqct.harness.options import Options, SharedOptions, require_positive
from seqct.harness.results.result import Verdict
from seqct.harness.results.store import Store
from seqct.harness.support.progress import progress_bar
from seqct.harness.support.summary import conclusion, table

# Small, because whatever is queued when the fault is found is wasted.
_PROGRAMS_PER_BATCH = 8


@dataclass(frozen=True)
class FaultResult:
    name: str
    found: bool
    cases: int  # Up to the first detection, or all that were tried.
    cpu_seconds: float
    description: str
    design: str
    trigger: str
    path: str | None = None


@dataclass(frozen=True)
class FaultsResult:
    verdict: Verdict
    reasons: list[str]
    engine: str
    results: list[FaultResult]
    not_planted: list[str] = field(default_factory=list)  # They need a newer processor.

    def lines(self) -> list[str]:
        rows = [
            (
                r.name,
                "found" if r.found else "MISSED",
                f"{r.cases:,}",
                f"{r.cpu_seconds:.2f}",
                r.design,
                r.trigger,
            )
            for r in self.results
        ]
        header = ("fault", "", "cases", "CPU seconds", "design", "trigger")
        limits = [
            f"Limit: no program that can run here exposes {name}" for name in self.not_planted
        ]
        return [*table(header, rows), *limits, "", *conclusion(self.verdict, self.reasons)]


def plantable(cpu: str = "") -> list[native.Fault]:
    """The faults that programs for `cpu` can expose, or else those for this host."""
    newest = cpu or native.processors()[-1]
    return [each for each in native.catalogue()["faults"] if each["cpu"] <= newest]


def faults(
    *,
    engine: str = "random",
    cases: int | None = None,
    time: float = 120,
    **shared: Unpack[SharedOptions],
) -> FaultsResult:
    """Gives each fault, or only `fault`, at most `cases` cases and `time` CPU seconds."""
    require_positive(cases, "cases")
    require_positive(time, "time")
    options = Options(**shared)
    plan = Plan(engine).on(options)
    request = options.describe() | {"engine": engine, "cases": cases, "time": time}
    store = None if options.out is None else Store(options.out, "faults", request)
    chosen = [each for each in plantable(plan.cpu) if options.fault in ("", each["name"])]
    others = [] if options.fault else native.catalogue()["faults"]
    not_planted = [each["name"] for each in others if each not in chosen]
    results = []
    with progress_bar("faults", "faults", len(chosen), options.progress) as bar:
        for fault in chosen:
            shared["fault"] = fault["name"]
            results.append(_hunt(Options(**shared), fault, plan, cases, time, store))
            bar.update()
    reasons = [
        f"{each.name} was not found in {each.cases:,} cases" for each in results if not each.found
    ]
    result = FaultsResult(
        "inconclusive" if reasons else "pass", reasons, engine, results, not_planted
    )
    if store:
        store.save(result)
    return result


def _hunt(
    options: Options,
    fault: native.Fault,
    plan: Plan,
    limit: int | None,
    time: float,
    store: Store | None,
) -> FaultResult:
    about = fault["description"], options.design, fault["trigger"]
    cases, seconds = 0, 0.0
    allowance = Allowance(0, limit, lambda: seconds >= time, _PROGRAMS_PER_BATCH)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(stream(options, plan, allowance, Path(folder))) as batches,
    ):
        for batch, outcome in batches:
            cases += batch["cases"]
            seconds += outcome["cpu_seconds"] if outcome else 0
            for key, case in outcome["findings"].items() if outcome else ():
                if case["cause"]["caused_by_fault"]:
                    path = (
                        store.add_generated(key, case, options.describe()).path if store else None
                    )
                    return FaultResult(fault["name"], True, cases, round(seconds, 3), *about, path)
    return FaultResult(fault["name"], False, cases, round(seconds, 3), *about)
