from seqct.harness.options import Options
from seqct.reports.defences.pages import evidence


def test_the_evidence_holds():
    for each in evidence(Options()):
        assert each.holds and each.before == "not-constant-time, 100%"
