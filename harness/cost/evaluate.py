"""The studies of what each design costs (the paper's §7)."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from seqct.harness import engine
from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.harness.cost.comparison import Standing, compare, lines_of
from seqct.harness.cost.power import Power, power_lines
from seqct.harness.cost.timing import WORKLOADS, Job, Timing, time_job
from seqct.harness.options import Options
from seqct.harness.results.result import Verdict
from seqct.harness.support.progress import progress_bar
from seqct.harness.support.summary import conclusion, table
from seqct.harness.support.workers import run_in_order

# The paper's first version has BearSSL alone. Its second adds OpenSSL and post-quantum schemes.
PAPERS_WORKLOADS = (
    *(
        f"bearssl/{name}"
        for name in ("rsa2048", "c25519", "des", "aes_ct", "chacha20", "poly1305", "sha256")
    ),
    *(f"openssl/{name}" for name in ("x25519", "chacha20", "sha256", "ml_kem", "slh_dsa")),
)
STUDIES = ("designs", "first-call", "mixes", "btu-size", "context-switches", "comparison")
DESIGNS = (
    "baseline",
    "cassandra",
    "cassandra+stl",
    "cassandra+ssbd",
    "stall",
    "spt",
    "prospect",
    "cassandra+prospect",
)
_CRYPTO_PERCENTS = (10, 25, 50, 75, 100)
_MIXES_CRYPTO = ("br_*", "api_mulgen")  # BearSSL keeps the functions of a curve static.
_BTU_ENTRIES = (1, 2, 4, 8, 16, 32, 64)
_SWITCH_PERIODS = (1_000, 10_000, 100_000)


@dataclass(frozen=True)
class Row:
    study: str
    workload: str
    series: str  # The design, or the setting that the study varies.
    design: str
    backend: str
    cycles: int
    # To the baseline on the same workload, with the same sampling and context switches.
    relative: float
    instructions: int
    sampled: bool
    output_is_right: bool | None
    counts: dict[str, int]
    warm: bool = False  # Or else it is the first call, on an empty predictor and BTU.


@dataclass(frozen=True)
class Evaluation:
    verdict: Verdict
    reasons: list[str]
    backend: str
    results: list[Row]
    btu_bits: dict[str, int]  # By the number of entries.
    out: str | None = None
    comparison: list[Standing] = field(default_factory=list)
    power: list[Power] = field(default_factory=list)
    power_note: str = ""  # Where McPAT's input is, and why there are no figures if there are none.

    def lines(self) -> list[str]:
        lines = []
        for study in dict.fromkeys(row.study for row in self.results):
            cells: dict[str, dict[str, float]] = {}
            for row in (row for row in self.results if row.study == study):
                cells.setdefault(row.workload + " (sampled)" * row.sampled, {})[row.series] = (
                    row.relative
                )
            series = list(dict.fromkeys(name for each in cells.values() for name in each))
            cells["geometric mean"] = {
                name: statistics.geometric_mean(
                    each[name] for each in cells.values() if name in each
                )
                for name in series
            }
            rows = (
                [name, *(f"{each.get(key, 0):.3f}" for key in series)]
                for name, each in cells.items()
            )
            lines += [f"Cycles relative to baseline, on the {self.backend} backend"]
            lines += [*table([study, *series], rows), ""]
        lines += lines_of(self.comparison) if self.comparison else []
        lines += power_lines(self.power) + [self.power_note] * bool(self.power_note)
        bits = ", ".join(f"{entries}: {bits:,}" for entries, bits in self.btu_bits.items())
        lines += [f"Bits in the BTU, by entries: {bits}", f"Access counts and plots: {self.out}"]
        return [*lines, *conclusion(self.verdict, self.reasons)]


@dataclass(frozen=True)
class _Point:
    study: str
    workload: str
    series: str
    job: Job


def workload_names() -> tuple[str, ...]:
    return tuple(sorted(f"{path.parent.name}/{path.stem}" for path in WORKLOADS.glob("*/*.toml")))


def run_studies(
    options: Options, targets: dict[str, Target], designs: Sequence[str], studies: Sequence[str]
) -> Evaluation:
    points = [point for study in studies for point in _points(study, options, targets, designs)]
    # Points that differ only in their labels, such as the baselines of a sweep, are run once.
    jobs = {repr(job): job for point in points for job in (point.job, _baseline_of(point.job))}
    timings = {}
    with progress_bar("evaluate", "runs", len(jobs), options.progress) as bar:
        by_workload = sorted(
            jobs.values(), key=lambda job: repr((job.target, job.values, job.warm))
        )
        for job, timing in run_in_order(time_job, by_workload, options.jobs):
            timings[repr(job)] = timing or Timing(problem="the simulator died")
            bar.update()
    rows, reasons = [], []
    for point in points:
        timing, baseline = timings[repr(point.job)], timings[repr(_baseline_of(point.job))]
        where = f"{point.workload} on {point.job.options.design}"
        if problem := timing.problem or baseline.problem:
            reasons.append(f"{where}: {problem}")
            continue
        reasons += (
            [f"{where}: its output is not the test vector"]
            if timing.output_is_right is False
            else []
        )
        cycles = timing.counts["cycles"]
        rows.append(
            Row(
                point.study,
                point.workload,
                point.series,
                point.job.options.design,
                options.backend,
                cycles,
                round(cycles / baseline.counts["cycles"], 4),
                timing.instructions,
                timing.sampled,
                timing.output_is_right,
                timing.counts,
                timing.warm,
            )
        )
    bits = {str(count): count * engine.catalogue()["btu_bits_per_entry"] for count in _BTU_ENTRIES}
    costs: dict[str, list[float]] = {}
    for row in (row for row in rows if row.study == "comparison"):
        costs.setdefault(row.design, []).append(row.relative)
    means = {design: statistics.geometric_mean(each) for design, each in costs.items()}
    standings, unjudged = compare(options, means) if means else ([], [])
    reasons += unjudged
    return Evaluation(
        "inconclusive" if reasons else "pass",
        reasons,
        options.backend,
        [row for row in rows if row.study != "comparison"],
        bits,
        comparison=standings,
    )


def _baseline_of(job: Job) -> Job:
    return replace(
        job,
        options=replace(
            job.options, design="baseline", fault="", btu_entries=0, btu_associativity=0
        ),
    )


def _points(
    study: str, options: Options, targets: dict[str, Target], designs: Sequence[str]
) -> list[_Point]:
    if study == "mixes":
        return _mixes(options)
    warm = study != "first-call"
    sampled = options.simulator.budgets.samples_workloads
    if not warm:
        designs = [each for each in designs if each in ("baseline", "cassandra", options.design)]
    if study == "comparison":
        sampled = True
        designs = options.simulator.designs if tuple(designs) == DESIGNS else designs
    variants = {design: (replace(options, design=design), 0) for design in designs}
    if study == "btu-size":
        sampled = True
        variants = {
            f"{n} entries": (replace(options, btu_entries=n, btu_associativity=0), 0)
            for n in _BTU_ENTRIES
        }
    elif study == "context-switches":
        sampled = True
        variants = {f"every {period:,}": (options, period) for period in _SWITCH_PERIODS}
    return [
        _Point(study, name, series, Job(target, variant, sampled, period, warm=warm))
        for name, target in targets.items()
        for series, (variant, period) in variants.items()
    ]


def _mixes(options: Options) -> list[_Point]:
    """The shares are of instructions."""
    target = Target(
        elf=WORKLOADS / "mixes/mix.elf", entry="workload", secret=("key",), crypto=_MIXES_CRYPTO
    )
    points = []
    for curve, name in enumerate(("chacha20", "c25519")):
        alone, mixed = (
            engine.length_of(
                Victim(
                    target, options.seed, values={"use_curve": curve, "sandbox_rounds": rounds}
                ).program,
            )
            for rounds in (0, 100)
        )
        for percent in _CRYPTO_PERCENTS:
            rounds = round(100 * alone / (mixed - alone) * (100 - percent) / percent)
            values = {"use_curve": curve, "sandbox_rounds": rounds}
            job = Job(target, options, values=values, warm=False)
            label = f"{name} {100 - percent}s/{percent}c"
            points += [
                _Point(
                    "mixes", label, design, replace(job, options=replace(options, design=design))
                )
                for design in ("prospect", "cassandra+prospect")
            ]
    return points
