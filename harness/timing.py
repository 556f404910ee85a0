"""Cycles and counters of one workload on one design."""

import functools
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from seqct.harness import engine
from seqct.harness.engine import Message
from seqct.harness.options import Options
from seqct.harness.process import span
from seqct.harness.results import Finding
from seqct.harness.target import Target
from seqct.harness.victim import Victim

WORKLOADS = Path(__file__).parent.parent / "workloads"

# A sample is timed after a warm-up, because the predictor and the BTU start empty.
_SAMPLES, _WARM_UP, _SAMPLE = 4, 30_000, 50_000
_WORTH_SAMPLING = _SAMPLES * (2 * _WARM_UP + _SAMPLE)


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


def _flatten(counters: Message) -> Counter[str]:
    counts = Counter({key: value for key, value in counters.items() if isinstance(value, int)})
    counts.update({f"btu_{key}": value for key, value in counters["btu"].items()})
    counts.update({f"{key}_branches": counters["branches"][key] for key in ("crypto", "replayed")})
    counts.update(wrongly_replayed_branches=counters["branches"]["replayed_wrongly"])
    return counts


def time_job(job: Job) -> Timing:
    victim = Victim(job.target, job.options.seed, values=job.values)
    if victim.problem:
        return Timing(problem=str(victim.problem))
    start = {
        "cached": "everything",
        "interrupt_every": job.switch_every,
        "interrupts_flush_btu": True,
    }
    runs = {"inputs": [b""], "seed": job.options.seed, "start": start}
    settings = job.options.settings()
    settings["core"]["false_dependencies"] = True
    measure = functools.partial(engine.test, "measure", settings)
    length = engine.call("length_of", victim.program) if job.sampled else 0
    if length <= _WORTH_SAMPLING:
        outputs = [span(victim.buffer(job.target.output))] if job.target.output else []
        (run,) = measure(victim.program, runs | {"outputs": outputs})
        if run["problem"]:
            return Timing(problem=str(Finding.of(run["problem"], [], victim.locate)))
        expected = job.target.expected_output
        is_right = run["outputs"][0].hex() == expected.lower() if outputs and expected else None
        return Timing(run["instructions"], dict(_flatten(run["counters"])), False, is_right)

    total: Counter[str] = Counter()
    program, stride = victim.program, (length - _WARM_UP - _SAMPLE) // _SAMPLES
    for sample in range(_SAMPLES):
        program = engine.call("advance", program, stride if sample else stride // 2)
        for sign, stop in ((-1, _WARM_UP), (1, _WARM_UP + _SAMPLE)):
            (run,) = measure(program | {"stop_after": stop}, runs | {"unverifiable": True})
            if run["problem"]:
                return Timing(problem=str(Finding.of(run["problem"], [], victim.locate)))
            total.update({key: sign * value for key, value in _flatten(run["counters"]).items()})
    scale = length / (_SAMPLES * _SAMPLE)
    return Timing(length, {key: max(round(value * scale), 0) for key, value in total.items()}, True)
