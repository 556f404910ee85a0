"""The verdicts on the workloads whose secrets meet rejection."""

import pytest

import seqct
from seqct.harness import engine
from seqct.harness.cost.timing import WORKLOADS
from seqct.harness.host.libraries import libraries


def check(name, out, **options):
    if problem := libraries()[name.partition("/")[0]].problem:
        pytest.skip(problem)
    return seqct.check(WORKLOADS / f"{name}.toml", out=out, **options)


@pytest.mark.skipif("x86-64-v3" not in engine.processors(), reason="the host has no AVX2")
def test_avx2_decapsulation_passes_with_its_branches_replayed(tmp_path):
    result = check("pqclean/ml_kem", tmp_path, cases=6)
    assert result.cpus == {"x86-64-v3": "pass"}
    assert any(name.endswith("_avx") for name in result.functions)
    assert result.counts["replayed_branches"] >= 0.95 * result.counts["crypto_branches"] > 0


def test_implicit_rejection_is_constant_time(tmp_path):
    assert check("openssl/ml_kem", tmp_path, software_only=True, cpu="x86-64").verdict == "pass"
