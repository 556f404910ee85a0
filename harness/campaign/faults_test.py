import pytest

import seqct
from seqct.harness import engine
from seqct.harness.campaign.faults import plantable
from seqct.harness.checking.pairs import report_check, run_check
from seqct.harness.options import Options
from seqct.harness.suites.gadgets import FOLDER, Gadget
from seqct.harness.suites.regressions import detections

FAULTS = plantable()


def test_every_gadget_does_what_is_expected_on_every_design():
    result = seqct.gadgets()
    assert result.reasons == [] and result.verdict == "pass"
    assert len({each.name for each in result.results}) >= 40
    sources = {"v1": "pht", "v2": "btb", "rsb": "rsb", "v4": "stl", "interference": "pht"}
    leaks = [each for each in result.results if each.leaks and each.suite in sources]
    assert all(each.source == sources[each.suite] for each in leaks)


@pytest.mark.parametrize("seed", [1, 5])
def test_each_regression_shows_its_fault(seed):
    assert [each.name for each in detections(Options(seed=seed)) if not each.found] == []


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault["name"])
def test_no_regression_leaks_on_the_real_defence(fault):
    options = Options(contract=fault["contract"])
    victim = Gadget.read(FOLDER / "faults" / f"{fault['name']}.S").victim(options.seed)
    assert (
        report_check(victim, options, run_check(victim.program, options, 480), None).verdict
        == "pass"
    )


@pytest.mark.parametrize("fault", engine.catalogue()["faults"], ids=lambda fault: fault["name"])
def test_no_regression_needs_a_newer_host_than_its_fault(fault):
    assert Gadget.read(FOLDER / "faults" / f"{fault['name']}.S").cpu <= fault["cpu"]


def test_fuzzing_finds_every_planted_fault():
    result = seqct.faults(seed=77)
    assert len(result.results) >= 30 and result.reasons == []


def test_a_fault_that_escapes_is_not_a_pass():
    result = seqct.faults(fault="repetition-wraps", cases=2)
    assert (result.verdict, result.results[0].found) == ("inconclusive", False)


def test_the_papers_procedure_leaks_through_a_stale_trace_and_ours_does_not(tmp_path):
    paper = seqct.fuzz(trace_procedure="paper", cases=40_000, out=tmp_path / "paper")
    assert {each.source for each in paper.findings} == {"btu"}
    ours = seqct.fuzz(cases=40_000, out=tmp_path / "ours")
    assert (ours.verdict, ours.counts["wrongly_replayed_branches"]) == ("pass", 0)
