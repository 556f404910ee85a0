"""`trace`: analyses a binary's branches and writes Cassandra's hints and traces (Algorithm 2)."""

import functools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

from seqct.harness import engine
from seqct.harness.binary.target import Target, TargetOptions
from seqct.harness.binary.trace_file import Mode, TraceFile, identity_of
from seqct.harness.binary.victim import Victim
from seqct.harness.checking.secret_use import SecretUse
from seqct.harness.options import Options, StrPath
from seqct.harness.results.result import Finding, Verdict
from seqct.harness.results.store import Store, require_writable
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import write_atomically
from seqct.harness.support.summary import conclusion, table
from seqct.harness.support.workers import run_alone

_WHY_UNTRACED = {
    "secret-dependent": "a secret reaches it, so its trace would publish the secret",
    "input-dependent": "a public input reaches it, or something that an input's path may change",
    "inconsistent": "its outcomes are not the same repeated pattern on every path",
    "too-irregular": "its outcomes do not fit the trace format",
}


@dataclass(frozen=True)
class Spread:
    mean: float
    most: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        return cls(round(statistics.fmean(values or [0]), 1), round(max(values, default=0), 1))


@dataclass(frozen=True)
class BranchRow:
    address: str
    function: str
    status: str
    why_untraced: str | None
    executions: int
    vanilla_size: int
    kmers_size: int  # Trace elements plus pattern elements, as in Table 1.


@dataclass(frozen=True)
class ModeResult:
    name: str
    instructions: int
    profile_runs: int
    # Table 1. As there, branches with a single target are left out.
    vanilla_size: Spread
    kmers_size: Spread
    compression_rate: Spread
    # Table 4. Detection, raw traces and vanilla traces are one pass; DNA and k-mers are another.
    multi_target_branches: int
    recording_seconds: float
    compression_seconds: float
    branches: list[BranchRow]


@dataclass(frozen=True)
class TraceResult:
    verdict: Verdict
    reasons: list[str]
    modes: list[ModeResult]
    traces: str | None = None
    elf_with_traces: str | None = None

    def lines(self) -> list[str]:
        header = ("mode", "branches", "vanilla avg", "max", "k-mers avg", "max", "rate avg", "max")
        rows = [
            (
                mode.name,
                mode.multi_target_branches,
                *(
                    f"{x:,}"
                    for s in (mode.vanilla_size, mode.kmers_size, mode.compression_rate)
                    for x in (s.mean, s.most)
                ),
                f"{mode.recording_seconds:.2f} s",
                f"{mode.compression_seconds:.2f} s",
            )
            for mode in self.modes
        ]
        lines = table((*header, "detect and record", "DNA and k-mers"), rows)
        for mode in self.modes:
            untraced = [each for each in mode.branches if each.why_untraced]
            lines += [
                "",
                f"{mode.name}: {len(untraced)} of {len(mode.branches)} branches are untraced",
            ]
            lines += [
                f"  {each.function} at {each.address}: {each.why_untraced}" for each in untraced
            ]
        lines += [f"Wrote {path}" for path in (self.traces, self.elf_with_traces) if path]
        return [*lines, "", *conclusion(self.verdict, self.reasons)]


def trace(
    elf: StrPath,
    *,
    mode: Sequence[str] = (),
    **given: Unpack[TargetOptions],
) -> TraceResult:
    """Each `mode` is NAME:SYMBOL=VALUE[,SYMBOL=VALUE...], and gets traces of its own (§5.4 Q3)."""
    target, options = Target.with_options(elf, given)
    require_writable(options.out)
    modes = _parse_modes([mode] if isinstance(mode, str) else mode)
    results, stored = [], dict[str, Mode]()
    doubts: list[str] = []
    for name, values in modes.items():
        victim = Victim(target, options.seed, values=values)
        analysis, problem = _analyse(victim, options)
        if problem:
            return TraceResult("inconclusive", [str(problem)], [])
        doubts += SecretUse.of(victim, options.seed).doubts
        results.append(_summarise(name, victim, analysis))
        stored[name] = {
            "values": values,
            "crypto": victim.program["crypto"],
            "traces": analysis["traces"],
        }
    refused = [
        f"secret-dependent branch in {each.function} at {each.address}: no traces were written"
        for result in results
        for each in result.branches
        if each.status == "secret-dependent"
    ]
    if refused:
        return TraceResult("not-constant-time", list(dict.fromkeys(refused)), results)
    if doubts:
        # Taint did not follow that secret, so a trace could publish it.
        return TraceResult("inconclusive", list(dict.fromkeys(doubts)), results)
    request = options.describe() | target.model_dump(mode="json") | {"modes": modes}
    store = Store(options.out, "trace", request)
    file = TraceFile(
        binary=identity_of(victim.process),
        entry=target.entry,
        cpu=victim.cpu or engine.processors()[0],
        patterns=list(target.crypto),
        modes=stored,
    )
    paths = [store.folder / f"{target.elf.name}.{suffix}" for suffix in ("traces", "cassandra")]
    write_atomically(paths[0], file.encode())
    write_atomically(paths[1], file.embedded_in(victim.process.main.elf), permissions=0o755)
    result = TraceResult("pass", [], results, *map(str, paths))
    store.save(result)
    return result


def _parse_modes(texts: Sequence[str]) -> dict[str, dict[str, int]]:
    modes: dict[str, dict[str, int]] = {}
    for name, values in map(_parse_mode, texts):
        if name in modes:
            raise UsageError(f"two modes are called '{name}'")
        modes[name] = values
    return modes or {"default": {}}


def _parse_mode(text: str) -> tuple[str, dict[str, int]]:
    name, _, settings = text.partition(":")
    try:
        return name, {
            key: int(value, 0) for key, value in (each.split("=") for each in settings.split(","))
        }
    except ValueError:
        raise UsageError(
            f"the mode '{text}' is not NAME:SYMBOL=NUMBER[,SYMBOL=NUMBER...]"
        ) from None


def _analyse(victim: Victim, options: Options) -> tuple[engine.Analysis, Finding | None]:
    if victim.problem:
        return {}, victim.problem
    analysis = run_alone(functools.partial(options.tester().analyse, victim.program, options.seed))
    if analysis is None:
        return {}, Finding.of_crash("the simulator died")
    ending = analysis["ending"]
    return analysis, None if ending["kind"] == "finished" else Finding.of_ending(
        ending, victim.locate
    )


def _summarise(name: str, victim: Victim, analysis: engine.Analysis) -> ModeResult:
    sizes = {
        hint["pc"]: len(hint["trace"]["elements"]) + len(hint["trace"]["patterns"])
        for hint in analysis["traces"]["hints"]
    }
    rows = [
        BranchRow(
            *victim.name_of(each["pc"]),
            each["status"],
            _WHY_UNTRACED.get(each["status"]),
            each["executions"],
            each["vanilla_size"],
            sizes.get(each["pc"], 0),
        )
        for each in analysis["branches"]
    ]
    traced = [row for row in rows if row.status == "traced"]
    return ModeResult(
        name,
        analysis["instructions"],
        analysis["runs"],
        Spread.of([row.vanilla_size for row in traced]),
        Spread.of([row.kmers_size for row in traced]),
        Spread.of([row.vanilla_size / row.kmers_size for row in traced]),
        len(traced),
        round(analysis["recording_seconds"], 3),
        round(analysis["compression_seconds"], 3),
        rows,
    )
