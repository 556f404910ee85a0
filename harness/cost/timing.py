"""Cycles and counters of one workload on one design."""

import functools
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from seqct.harness import engine
from seqct.harness.binary.process import span
from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.harness.options import Options
from seqct.harness.results.result import Finding

WORKLOADS = Path(__file__).parents[2] / "workloads"

# A sample is timed after a warm-up, because the predictor and the BTU start empty.
_SAMPLES, _WARM_UP, _SAMPLE = 4, 30_000, 50_000
_WORTH_SAMPLING = _SAMPLES * (2 * _WARM_UP + _SAMPLE)

_Run = tuple[engine.Program, engine.Runs]


@dataclass(frozen=True)
class Job:
    target: Target
    options: Options
    sampled: bool = False
    switch_every: int = 0  # Instructions between context switches, which flush the BTU.
    values: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Timing:
    instructions: int = 0
    # Cycles, squashes, predictor lookups, crypto branches and the BTU's counters.
    counts: dict[str, int] = field(default_factory=dict)
    sampled: bool = False
    # Whether the output is the target's test vector. None without one, and for samples.
    output_is_right: bool | None = None
    problem: str | None = None


def _flatten(counters: engine.Counters) -> Counter[str]:
    counts = Counter({key: value for key, value in counters.items() if isinstance(value, int)})
    counts.update({f"btu_{key}": value for key, value in counters["btu"].items()})
    counts.update({f"{key}_branches": counters["branches"][key] for key in ("crypto", "replayed")})
    counts.update(wrongly_replayed_branches=counters["branches"]["replayed_wrongly"])
    return counts


class _Workload:
    """All the work on a workload that does not depend on the design."""

    def __init__(self, victim: Victim, options: Options) -> None:
        self.victim = victim
        self._options = options

    def _prepare(self, program: engine.Program, more: engine.Runs) -> _Run:
        runs: engine.Runs = {"inputs": [b""], "seed": self._options.seed, **more}
        prepared = self._options.tester().prepare(program, runs)
        return program, runs | {"prepared": prepared}

    @functools.cached_property
    def length(self) -> int:
        return engine.length_of(self.victim.program)

    @functools.cached_property
    def whole(self) -> _Run:
        output = self.victim.target.output
        outputs = [span(self.victim.buffer(output))] if output else []
        return self._prepare(self.victim.program, {"outputs": outputs})

    @functools.cached_property
    def samples(self) -> list[tuple[int, _Run]]:
        """Each sample with its warm-up, and the warm-up alone, which is to be subtracted."""
        program, stride = self.victim.program, (self.length - _WARM_UP - _SAMPLE) // _SAMPLES
        runs = []
        for sample in range(_SAMPLES):
            program = engine.advance(program, stride if sample else stride // 2)
            for sign, stop in ((-1, _WARM_UP), (1, _WARM_UP + _SAMPLE)):
                runs.append(
                    (sign, self._prepare(program | {"stop_after": stop}, {"unverifiable": True}))
                )
        return runs


@functools.lru_cache(maxsize=1)
def _workload(
    target: Target, values: tuple[tuple[str, int], ...], seed: int, procedure: str
) -> _Workload:
    victim = Victim(target, seed, values=dict(values))
    return _Workload(victim, Options(seed=seed, trace_procedure=procedure))


def time_job(job: Job) -> Timing:
    """Call it in a worker, for one workload after another: it keeps the last one."""
    options = job.options
    workload = _workload(
        job.target, tuple(job.values.items()), options.seed, options.trace_procedure
    )
    if workload.victim.problem:
        return Timing(problem=str(workload.victim.problem))
    start: engine.StartState = {
        "cached": "everything",
        "interrupt_every": job.switch_every,
        "interrupts_flush_btu": True,
    }
    settings = options.settings()
    settings["core"]["false_dependencies"] = True
    sampled = job.sampled and workload.length > _WORTH_SAMPLING
    total: Counter[str] = Counter()
    for sign, (program, runs) in workload.samples if sampled else [(1, workload.whole)]:
        (run,) = engine.Tester(settings).measure(program, runs | {"start": start})
        if run["problem"]:
            return Timing(problem=str(Finding.of(run["problem"], [], workload.victim.locate)))
        total.update({key: sign * value for key, value in _flatten(run["counters"]).items()})
    if sampled:
        scale = workload.length / (_SAMPLES * _SAMPLE)
        counts = {key: max(round(value * scale), 0) for key, value in total.items()}
        return Timing(workload.length, counts, True)
    expected = job.target.expected_output
    is_right = run["outputs"][0].hex() == expected.lower() if run["outputs"] and expected else None
    return Timing(run["instructions"], dict(total), False, is_right)
