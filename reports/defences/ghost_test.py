import os

from seqct.harness.options import Options
from seqct.reports.defences.ghost import evidence


def test_noise_on_the_regions_that_check_lists_stops_the_attack():
    [found] = evidence(Options())
    assert found.holds
    assert found.before == "16 of 16"
    assert "Ssm0" in found.subject
    assert "br_aes_S" in found.subject
    assert "another LLC (16 of 16)" in found.limit
    assert "per 2,000 cycles" in found.cost or len(os.sched_getaffinity(0)) == 1


def test_on_one_cpu_the_cost_is_said_to_be_unmeasured():
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    try:
        [found] = evidence(Options(contract="page-seq", seed=2))
    finally:
        os.sched_setaffinity(0, cpus)
    assert found.holds
    assert found.cost.startswith("not measured")
