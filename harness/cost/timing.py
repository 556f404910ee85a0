"""Cycles and counters of one workload on one design."""

import functools
import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from seqct.harness import engine
from seqct.harness.binary.elf import Elf
from seqct.harness.binary.process import span
from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.harness.options import Options
from seqct.harness.results.result import Finding

WORKLOADS = Path(__file__).parents[2] / "workloads"

# A sample is timed after a warm-up, because the predictor and the BTU start empty.
_SAMPLES, _WARM_UP, _SAMPLE = 4, 30_000, 50_000
_WORTH_SAMPLING = _SAMPLES * (2 * _WARM_UP + _SAMPLE)

# The steady state is timed over this many instructions or more, after as many that warm the core.
_STEADY = 100_000
# Warming up would triple the time to simulate, and changes a run this long by about 0.1%.
_WARMS_ITSELF = 10_000_000
_REPEATING_ENTRY = "repeat_workload"  # Of workloads/driver.h.

_Run = tuple[engine.Program, engine.Runs]
# Runs whose counts are added (1) or subtracted (-1). A warm-up is taken out by subtracting it.
_Sum = list[tuple[int, _Run]]


@dataclass(frozen=True)
class Job:
    target: Target
    options: Options
    sampled: bool = False
    switch_every: int = 0  # Instructions between context switches, which flush the BTU.
    values: dict[str, int] = field(default_factory=dict)
    warm: bool = True  # Only our own drivers can repeat their operation, and so be warm.


@dataclass(frozen=True)
class Timing:
    instructions: int = 0
    # Cycles, squashes, branches, and the activity of the predictor, the BTU and the pipeline.
    counts: dict[str, int] = field(default_factory=dict)
    sampled: bool = False
    # Whether the output is the target's test vector. None without one, and for samples.
    output_is_right: bool | None = None
    problem: str | None = None
    warm: bool = False


def _flatten(counters: engine.Counters) -> Counter[str]:
    counts = Counter({key: value for key, value in counters.items() if isinstance(value, int)})
    counts.update({f"btu_{key}": value for key, value in counters["btu"].items()})
    counts.update({f"{key}_branches": counters["branches"][key] for key in ("crypto", "replayed")})
    counts.update({f"pipeline_{key}": value for key, value in counters["activity"].items()})
    counts.update(wrongly_replayed_branches=counters["branches"]["replayed_wrongly"])
    return counts


class _Workload:
    """All the work on a workload that does not depend on the design."""

    def __init__(
        self, target: Target, values: dict[str, int], warm: bool, options: Options
    ) -> None:
        self.repeats = warm and Elf(target.elf).has(_REPEATING_ENTRY)
        if self.repeats:
            secret = (*target.secret, "timed_message")
            target = target.model_copy(update={"entry": _REPEATING_ENTRY, "secret": secret})
        self.victim = Victim(
            target, options.seed, arguments=["repeat"] * self.repeats, values=values
        )
        self._options = options
        self._steady: dict[int, _Sum] = {}

    def _prepare(self, program: engine.Program, more: engine.Runs) -> _Run:
        runs: engine.Runs = {"inputs": [b""], "seed": self._options.seed, **more}
        prepared = self._options.tester().prepare(program, runs)
        return program, runs | {"prepared": prepared}

    def _with_output(self, program: engine.Program) -> _Run:
        output = self.victim.target.output
        outputs = [span(self.victim.buffer(output))] if output else []
        return self._prepare(program, {"outputs": outputs})

    def _repeated(self, times: int) -> engine.Program:
        program, count = self.victim.program, self.victim.buffer("repetitions")
        value = times.to_bytes(len(count), "little")
        return program | {
            "contents": [*program["contents"], {"address": count.start, "bytes": value}]
        }

    @functools.cached_property
    def length(self) -> int:
        return engine.length_of(self.victim.program)

    @functools.cached_property
    def _operation(self) -> int:
        """The instructions that each repetition adds."""
        return self.length - engine.length_of(self._repeated(0))

    @functools.cached_property
    def whole(self) -> _Sum:
        return [(1, self._with_output(self.victim.program))]

    def steady(self, least: int) -> tuple[_Sum, float]:
        """At least so many instructions on a warm core, and the share that is one operation."""
        times = math.ceil(least / self._operation)
        if times not in self._steady:
            warm_up, both = (self._with_output(self._repeated(n)) for n in (times, 2 * times))
            self._steady[times] = [(-1, warm_up), (1, both)]
        return self._steady[times], 1 / times

    @functools.cached_property
    def samples(self) -> _Sum:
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
    target: Target, values: tuple[tuple[str, int], ...], warm: bool, seed: int, procedure: str
) -> _Workload:
    return _Workload(target, dict(values), warm, Options(seed=seed, trace_procedure=procedure))


def time_job(job: Job) -> Timing:
    """The counts are of one operation.

    Call it in a worker, for one workload after another: it keeps the last one.
    """
    options = job.options
    workload = _workload(
        job.target, tuple(job.values.items()), job.warm, options.seed, options.trace_procedure
    )
    if workload.victim.problem:
        return Timing(problem=str(workload.victim.problem))
    start: engine.StartState = {
        "cached": "everything",
        "interrupt_every": job.switch_every,
        "interrupts_flush_btu": True,
    }
    settings = options.settings(for_timing=True)
    sampled = job.sampled and workload.length > _WORTH_SAMPLING
    if sampled:
        parts, scale = workload.samples, workload.length / (_SAMPLES * _SAMPLE)
    elif workload.repeats and workload.length < _WARMS_ITSELF:
        parts, scale = workload.steady(max(_STEADY, 2 * job.switch_every))
    else:
        parts, scale = workload.whole, 1
    total: Counter[str] = Counter()
    for sign, (program, runs) in parts:
        (run,) = engine.Tester(settings).measure(program, runs | {"start": start})
        if run["problem"]:
            return Timing(problem=str(Finding.of(run["problem"], [], workload.victim.locate)))
        total.update({key: sign * value for key, value in _flatten(run["counters"]).items()})
        total.update(instructions=sign * run["instructions"])
    counts = {key: max(round(value * scale), 0) for key, value in total.items()}
    expected = job.target.expected_output
    is_right = run["outputs"][0].hex() == expected.lower() if run["outputs"] and expected else None
    return Timing(counts.pop("instructions"), counts, sampled, is_right, warm=workload.repeats)
