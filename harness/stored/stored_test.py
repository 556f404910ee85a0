"""What a released seqct stored must open whole. The samples are never written again."""

import shutil
from pathlib import Path

import pytest

import seqct
from seqct.harness.results.store import Store

PACKAGE = Path(seqct.__file__).parent


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_format_1_campaign_loads_replays_resumes_and_renders():
    shutil.copytree(PACKAGE / "harness/stored/campaign-1", "old")
    findings = seqct.load("old")
    assert list(findings["source"]) and all(Path(each).is_dir() for each in findings["folder"])
    for folder, source in zip(findings["folder"], findings["source"], strict=True):
        assert seqct.replay(folder).findings[0].source == source
    resumed = seqct.fuzz(design="baseline", suite="v1", out="old", resume=True, cases=256)
    assert resumed.resumed_cases == 128 and set(findings["id"]) <= {f.id for f in resumed.findings}
    assert seqct.report("old").verdict == "violation"


def test_a_newer_format_is_refused_by_name():
    Path("results.json").write_text('{"format": 99}')
    with pytest.raises(seqct.UsageError, match="format 99"):
        seqct.report(".")


def test_format_1_names_the_old_cassandra_stl_as_cassandra_ssbd():
    shutil.copytree(PACKAGE / "harness/stored/campaign-1", "old")
    for path in Path("old").rglob("*.json"):
        path.chmod(0o644)
        path.write_text(
            path.read_text().replace('"design": "baseline"', '"design": "cassandra+stl"')
        )
    findings = seqct.load("old")
    assert set(findings["design"]) == {"cassandra+ssbd"}
    assert seqct.replay(findings["folder"][0]).design == "cassandra+ssbd"


def test_a_folder_takes_our_workload_again_from_another_installation():
    def open_for(elf):
        return Store("out", "check", {"elf": elf})

    open_for("/old/seqct/workloads/bearssl/des.elf")
    assert open_for("/new/lib/seqct/workloads/bearssl/des.elf").previous
    with pytest.raises(seqct.UsageError, match="other results"):
        open_for("/new/lib/seqct/workloads/bearssl/sha256.elf")
