from seqct.harness.options import Options
from seqct.reports.defences.fence import evidence


def test_the_evidence_holds():
    found = evidence(Options())
    assert found and all(each.holds and int(each.before) > 0 for each in found)
