import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from seqct.harness.binary.target import Target
from seqct.harness.cost import power
from seqct.harness.cost.timing import WORKLOADS, Job, time_job
from seqct.harness.options import Options
from seqct.harness.support.errors import UsageError

DESIGNS = ("baseline", "cassandra")


def timing(design, **job):
    return time_job(
        Job(Target.load(WORKLOADS / "bearssl/chacha20.toml"), Options(design=design), **job)
    )


@pytest.fixture(scope="module")
def runs():
    return {design: [timing(design).counts] for design in DESIGNS}


def test_the_steady_state_has_a_trained_predictor_and_the_papers_size():
    first, warm = timing("baseline", warm=False), timing("baseline")
    assert warm.warm and warm.output_is_right and first.output_is_right and not first.warm
    assert warm.counts["mispredictions"] < first.counts["mispredictions"] / 4
    # 400 bytes are seven blocks, and the test vector's 114 are two.
    assert 3.2 < warm.instructions / first.instructions < 3.7


def test_only_a_design_that_predicts_fetches_more_than_it_commits():
    for design in ("baseline", "stall"):
        run = timing(design, warm=False)
        assert (run.counts["pipeline_fetched"] > run.instructions * 1.01) == (design == "baseline")


def stat(file, component, name):
    path = f".//component[@name='{component}']/stat[@name='{name}']"
    return int(ElementTree.parse(file).find(path).get("value"))


def test_without_mcpat_its_input_is_still_written(runs, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    figures, note = power.estimate(Options(), runs, tmp_path)
    assert not figures and "`mcpat` on PATH" in note
    reads = {path.stem: stat(path, "BTB", "read_accesses") for path in tmp_path.glob("*.xml")}
    assert reads["cassandra"] == 0 < reads["cassandra-btu"] <= 1.1 * reads["baseline"]


def test_a_broken_mcpat_is_named_with_what_it_printed(runs, tmp_path, monkeypatch):
    (program := tmp_path / "mcpat").write_text("#!/bin/sh\necho no valid array\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    figures, note = power.estimate(Options(), runs, tmp_path)
    assert not figures and "no valid array" in Path(note.rpartition("see ")[2]).read_text()


@pytest.mark.skipif(not shutil.which("mcpat"), reason="mcpat is not on PATH")
def test_the_btu_is_a_small_part_of_the_core(runs, tmp_path):
    figures, _ = power.estimate(Options(), runs, tmp_path)
    of = {(each.design, each.unit): each for each in figures}
    areas = [of[design, "Core"].square_millimetres for design in DESIGNS]
    assert 1 < areas[1] / areas[0] < 1.05
    fetch = [of[design, "Instruction Fetch Unit"].watts for design in DESIGNS]
    assert of["cassandra", "Branch Trace Unit"].watts > 0 and fetch[1] < fetch[0]


@pytest.mark.parametrize("given", [{"design": list(DESIGNS)}, {"seed": "1"}, {"lvi": "no"}])
def test_an_option_of_the_wrong_type_is_named(given):
    with pytest.raises(UsageError, match=f"{next(iter(given))} must be"):
        Options(**given)
