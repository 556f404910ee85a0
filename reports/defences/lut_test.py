from seqct.harness.options import Options
from seqct.reports.defences.lut import evidence


def test_every_cipher_passes_ct_seq():
    rows = evidence(Options())
    assert all(row.holds for row in rows)
    verdicts = [row for row in rows if row.measure.startswith("ct-seq")]
    assert {row.subject for row in verdicts} == {"AES-256", "DES", "3DES", "Camellia"}
    for row in verdicts:
        assert (row.before, row.after) == ("not-constant-time", "pass")
