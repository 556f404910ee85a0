"""Measures trace analysis for docs/traces.md. Run it with `tools/python benchmarks/traces.py`."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from seqct.benchmarks import cpu
from seqct.harness.cost.timing import WORKLOADS
from seqct.harness.support.summary import table

_PROGRAMS = ("rsa2048", "c25519", "des", "aes_ct", "chacha20", "poly1305", "sha256")
_LONG_RUN = Path(__file__).with_name("long_run.c")
_BLOCKS = (37_000, 370_000)


def _trace(*arguments: object) -> tuple[dict[str, Any], float, int]:
    """The one mode of a whole `seqct trace`, its CPU seconds, and its largest process in MB."""
    usage = cpu.seqct("trace", *arguments)
    result = usage.result
    if result["verdict"] != "pass":
        sys.exit(str(result["reasons"]))
    return result["modes"][0], usage.cpu_seconds, round(usage.megabytes)


def _bearssl() -> list[str]:
    rows, branches, total = [], [], 0.0

    def row(name: str, traced: list[dict[str, Any]], seconds: float) -> tuple[object, ...]:
        sizes = ([each[key] for each in traced] for key in ("vanilla_size", "kmers_size"))
        spreads = (text for s in sizes for text in (f"{statistics.fmean(s):,.1f}", f"{max(s):,}"))
        return name, len(traced), *spreads, f"{seconds:.1f}"

    for name in _PROGRAMS:
        mode, seconds, _ = _trace(WORKLOADS / "bearssl" / f"{name}.toml")
        traced = [each for each in mode["branches"] if each["status"] == "traced"]
        untraced = sum(bool(each["why_untraced"]) for each in mode["branches"])
        rows.append((*row(name, traced, seconds), f"{mode['instructions']:,}", untraced))
        branches += traced
        total += seconds
    header = ("program", "branches", "vanilla avg", "max", "k-mers avg", "max", "CPU s")
    rows.append((*row("all", branches, total), "", ""))
    return table((*header, "instructions", "untraced"), rows)


def _long_runs() -> list[str]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        elf = Path(folder, "long_run")
        subprocess.run(["gcc", "-O2", "-static", _LONG_RUN, "-o", elf], check=True)
        for blocks in _BLOCKS:
            options = ("--entry=stream", "--secret=key", f"--mode=long:blocks={blocks}")
            mode, seconds, megabytes = _trace(elf, *options, f"--max-instructions={10**10}")
            rows.append((f"{mode['instructions']:,}", f"{seconds:.1f}", megabytes))
    return table(("instructions", "CPU s", "peak MB"), rows)


if __name__ == "__main__":
    print(*_bearssl(), "", sep="\n", flush=True)
    print(*_long_runs(), sep="\n")
