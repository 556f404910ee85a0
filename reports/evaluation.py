"""`evaluate`: what each design costs on the crypto workloads, as tables and plots."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from seqct.harness.backends.model import Capability
from seqct.harness.binary.target import Target
from seqct.harness.cost.evaluate import (
    DESIGNS,
    PAPERS_WORKLOADS,
    STUDIES,
    Evaluation,
    run_studies,
    workload_names,
)
from seqct.harness.cost.power import Counts, estimate
from seqct.harness.cost.timing import WORKLOADS
from seqct.harness.options import Options, SharedOptions, require_one_of
from seqct.harness.results.store import Store
from seqct.reports.render import report


def evaluate(
    *,
    workload: Sequence[str] = PAPERS_WORKLOADS,
    study: Sequence[str] = (),
    **shared: Unpack[SharedOptions],
) -> Evaluation:
    """Runs the usual studies that the backend can. With `design`, only that beside the baseline."""
    options = Options(**shared)
    workloads = [workload] if isinstance(workload, str) else list(workload)
    chosen = [study] if isinstance(study, str) else list(study)
    for name in workloads:
        require_one_of(name, workload_names(), "workload")
    possible = STUDIES if options.simulator.can(Capability.SWEEPS) else STUDIES[:1]
    for name in chosen:
        require_one_of(name, possible, f"study for the {options.backend} backend")
    designs = [each for each in DESIGNS if each in options.simulator.designs]
    if "design" in shared:
        designs = list(dict.fromkeys(["baseline", options.design]))
    usual = [each for each in possible if each != "first-call"]
    studies = chosen or list(STUDIES[:1] if "design" in shared else usual)
    request = options.describe() | {"design": designs, "workloads": workloads, "studies": studies}
    store = Store(options.out, "evaluate", request)
    targets = {name: Target.load(WORKLOADS / f"{name}.toml") for name in workloads}
    result = run_studies(options, targets, designs, studies)
    runs: dict[str, list[Counts]] = {}
    for row in (each for each in result.results if each.study == "designs"):
        runs.setdefault(row.design, []).append(row.counts)
    power, note = estimate(options, runs, store.folder / "mcpat")
    result = replace(result, out=str(store.folder), power=power, power_note=note)
    store.save(result)
    report(store.folder)
    return result
