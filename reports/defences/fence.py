"""What LVI fencing leaves unprotected, and what it costs."""

import dataclasses
import tempfile
from pathlib import Path

from seqct.harness.options import Options
from seqct.mitigations.fence.variants import build_variant
from seqct.mitigations.fence.verify import verify
from seqct.reports.defences.evidence import Evidence
from seqct.workloads.kernels import build

_SUBJECTS = {"aes": "AES-128-CBC by T-tables", "sha256": "SHA-256"}


def evidence(options: Options) -> list[Evidence]:
    # Fences are for today's processors, so they are timed on the core without a defence.
    baseline = dataclasses.replace(options, design="baseline")
    with tempfile.TemporaryDirectory() as folder:
        return [_measure(kernel, baseline, Path(folder)) for kernel in _SUBJECTS]


def _measure(kernel: str, options: Options, folder: Path) -> Evidence:
    programs = [build_variant(kernel, name, folder) for name in ("gcc", "full", "every-load")]
    before, after = (verify(elf.with_suffix(".o")) for elf in programs[:2])
    runs = [build.simulate(build.start(elf), options) for elf in programs]
    (plain, full, every), outputs = zip(*runs, strict=True)
    return Evidence(
        defence="LVI fencing",
        subject=_SUBJECTS[kernel],
        measure="unprotected instructions",
        before=str(len(before.unprotected)),
        after=str(len(after.unprotected)),
        holds=after.verdict == "pass" and len(set(outputs)) == 1,
        cost=f"{full / plain - 1:+.0%} cycles on the {options.backend} baseline core; "
        f"fencing every load costs {every / plain - 1:+.0%}",
        limit="Code that was not hardened, such as the C library, and Spectre",
    )
