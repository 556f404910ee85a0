"""The engines. Each gives a campaign a stream of batches, with what came of each."""

import functools
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from seqct.harness import engine
from seqct.harness.afl import driver
from seqct.harness.backends import registry
from seqct.harness.backends.model import Capability
from seqct.harness.binary.target import PROCESSORS
from seqct.harness.engine import Features
from seqct.harness.options import Options, require_one_of
from seqct.harness.revizor import client
from seqct.harness.support.errors import UsageError
from seqct.harness.support.summary import Json
from seqct.harness.support.workers import run_in_order

SUITES = ("v1", "v2", "rsb", "v4", "redirect", "interference")
ENGINES = ("random", "afl", "revizor")

# The result is None if the simulator died.
Stream = Generator[tuple[engine.Batch, engine.BatchResult | None], None, None]


@dataclass(frozen=True)
class Plan:
    """Which programs a campaign tests."""

    engine: str = "random"
    suites: tuple[str, ...] = SUITES
    # For Revizor: settings of its generator, or the code of test cases to use instead.
    generator: Json = field(default_factory=dict)
    test_cases: tuple[bytes, ...] = ()
    cpu: str = ""  # The newest processor whose instructions they may have. See `on`.

    def __post_init__(self) -> None:
        require_one_of(self.engine, ENGINES, "engine")

    def on(self, options: Options) -> "Plan":
        """With its processor checked, or else the newest that can run here."""
        newer = self.engine != "revizor" and options.simulator.can(Capability.NEWER_PROCESSORS)
        possible = engine.processors() if newer else PROCESSORS[:1]
        cpu = self.cpu or possible[-1]
        require_one_of(cpu, PROCESSORS, "processor")
        if cpu not in possible:
            other = "the revizor engine" if self.engine == "revizor" else options.backend
            raise UsageError(f"{'this host' if newer else other} cannot test programs for {cpu}")
        for fault in engine.catalogue()["faults"]:
            if fault["name"] == options.fault and fault["cpu"] > cpu:
                raise UsageError(f"only programs for {fault['cpu']} expose {options.fault}")
        return replace(self, cpu=cpu)

    @property
    def features(self) -> Features:
        return cast(Features, {suite: suite in self.suites for suite in SUITES} | {"cpu": self.cpu})


@dataclass(frozen=True)
class Allowance:
    first_program: int
    cases: int | None
    is_over: Callable[[], bool]
    programs_per_batch: int
    keeps_programs: bool = False


def stream(
    options: Options, plan: Plan, allowance: Allowance, folder: Path, cluster: str | None = None
) -> Stream:
    """`folder` is for the engine's own files."""
    first: engine.Batch = {
        "seed": options.seed,
        "first_program": allowance.first_program,
        "features": plan.on(options).features,
        # The embedded core leaves the computing to the model's own machine.
        "models_every_case": options.simulator is not registry.DEFAULT,
        "keeps_programs": allowance.keeps_programs,
    }
    if plan.engine == "afl":
        return driver.run(options, first, allowance.cases, allowance.is_over, folder)
    if plan.engine == "revizor" and not plan.test_cases:
        client.install()
    work = functools.partial(_run_batch, options, plan)
    if cluster:
        if options.design.endswith(".py"):
            options = replace(options, design=str(Path(options.design).absolute()))
        work = functools.partial(_run_elsewhere, options.fingerprint(), options, plan)
    return run_in_order(work, _batches(first, allowance), options.jobs, cluster, allowance.is_over)


def _batches(first: engine.Batch, allowance: Allowance) -> Iterator[engine.Batch]:
    size = allowance.programs_per_batch * engine.catalogue()["cases_per_program"]
    program, left = allowance.first_program, allowance.cases
    while (left is None or left > 0) and not allowance.is_over():
        cases = size if left is None else min(size, left)
        yield first | {"first_program": program, "cases": cases}
        program += allowance.programs_per_batch
        left = left and left - cases


def programs_in(batch: engine.Batch) -> range:
    count = -(-batch["cases"] // engine.catalogue()["cases_per_program"])
    return range(batch["first_program"], batch["first_program"] + count)


def _run_elsewhere(
    fingerprint: str, options: Options, plan: Plan, batch: engine.Batch
) -> engine.BatchResult:
    """A cluster's workers outlive a rebuild, and would go on testing the old design."""
    if options.fingerprint() != fingerprint:
        raise UsageError(
            "a Dask worker has another build of seqct, gem5 or the design: "
            "give it this one, and start it again"
        )
    return _run_batch(options, plan, batch)


def _run_batch(options: Options, plan: Plan, batch: engine.Batch) -> engine.BatchResult:
    code: list[bytes] = []
    skipped = 0
    if plan.test_cases:
        code = [plan.test_cases[number % len(plan.test_cases)] for number in programs_in(batch)]
    elif plan.engine == "revizor":
        code, skipped = client.generate(options.seed, programs_in(batch), plan.generator)
    outcome = options.tester().fuzz(batch | {"revizor_code": code})
    outcome["counts"]["skipped_programs"] = skipped
    return outcome
