"""What `harden lut` does for four table ciphers, measured on their compiled binaries."""

import dataclasses
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seqct.harness.host.environments import YOSYS
from seqct.harness.options import Options
from seqct.harness.verbs.leakage import Cache, LeakageResult, measure
from seqct.mitigations.lut.ciphers import CIPHERS, ORIGINAL, Cipher, start
from seqct.mitigations.lut.forms import DEFAULT_FORM, FORMS
from seqct.reports.defences.evidence import Evidence
from seqct.workloads.kernels.build import verdict

_LEAKAGE_CASES = 64
_CHECK_CASES = 16
_PAPER_ATTACKERS = ("acc", "accd", "trace", "time")
# SecLUT-8 keeps to one set, which holds from 0 to 8 lines (HyCaMi §3).
_ONE_SET_BITS = 3.17


@dataclass(frozen=True)
class _Measured:
    leakage: LeakageResult
    verdicts: dict[str, str]  # By contract.


def evidence(options: Options, ciphers: Sequence[Cipher] = CIPHERS) -> list[Evidence]:
    """Every cipher in the default form and, where Yosys is installed, AES-256 in the others."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for cipher in ciphers:
            before = _measure(cipher.build(ORIGINAL, Path(folder)), options)
            for form in FORMS if cipher == CIPHERS[0] and YOSYS.is_installed() else [DEFAULT_FORM]:
                after = _measure(cipher.build(form, Path(folder)), options)
                rows += _compare(cipher, form, before, after)
    return rows


def _measure(binary: Path, options: Options) -> _Measured:
    victim = start(binary, options.seed)
    leakage = measure(victim, Cache(), options.seed, _LEAKAGE_CASES)
    # The question is about the software, so the design is one that adds no leak of its own.
    checks = {
        c: Options(design="stall", contract=c, seed=options.seed) for c in ("line-seq", "ct-seq")
    }
    return _Measured(leakage, {c: verdict(victim, n, _CHECK_CASES) for c, n in checks.items()})


def _compare(cipher: Cipher, form: str, before: _Measured, after: _Measured) -> list[Evidence]:
    line_safe, accd = FORMS[form].line_safe, after.leakage.bound("accd").upper_bits
    in_one_set = accd is not None and accd <= _ONE_SET_BITS
    ratio = after.leakage.instructions / max(before.leakage.instructions, 1)
    bits = Evidence(
        defence=f"harden lut ({form})",
        subject=cipher.name,
        measure=f"bits for {', '.join(_PAPER_ATTACKERS)}: lower to upper bound",
        before=_bits(before.leakage, cipher.paper_bits[ORIGINAL]),
        after=_bits(after.leakage, cipher.paper_bits.get(form)),
        holds=after.leakage.verdict == "pass" if line_safe else in_one_set,
        cost=f"{ratio:.1f}x instructions, counted in the emulator",
        limit=_limit(form, after),
    )
    contract = "ct-seq" if FORMS[form].constant_time else "line-seq"
    verdicts = dataclasses.replace(
        bits,
        measure=f"{contract} verdict (embedded backend, design stall)",
        before=before.verdicts[contract],
        after=after.verdicts[contract],
        holds=after.verdicts[contract] == "pass",
    )
    return [bits, verdicts] if line_safe else [bits]


def _limit(form: str, after: _Measured) -> str:
    if FORMS[form].constant_time:
        return "tables that were not named stay as they are"
    if FORMS[form].line_safe:
        return f"offsets within a line still show: ct-seq is {after.verdicts['ct-seq']}"
    return (
        f"only accd is bounded, by {_ONE_SET_BITS} bits: line-seq is {after.verdicts['line-seq']}"
    )


def _bits(result: LeakageResult, paper: tuple[float, ...] | None) -> str:
    ours = ", ".join(" to ".join(dict.fromkeys(result.bound(a).cells())) for a in _PAPER_ATTACKERS)
    return ours + (f" (HyCaMi's upper bounds: {', '.join(map(str, paper))})" if paper else "")
