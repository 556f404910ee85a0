"""The six published defences: what each stops, and the leaks that belong to it."""

from pathlib import Path

import pytest

import seqct
from seqct.harness.checking.pairs import report_check, run_check
from seqct.harness.core import small_core
from seqct.harness.options import Options
from seqct.harness.suites.gadgets import FOLDER, Gadget
from seqct.harness.suites.resources import NEUTRAL

CACHE_SIDE = ["delay-on-miss", "invisispec", "cleanupspec", "speclfb", "ghostminion"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(gadget, cases=288, **given):
    options = Options(**given)
    victim = Gadget.read(FOLDER / f"{gadget}.S").victim(options.seed)
    return report_check(victim, options, run_check(victim.program, options, cases), None)


@pytest.mark.parametrize("design", ["baseline", "stt", *CACHE_SIDE])
def test_each_stops_a_textbook_spectre_v1(design):
    verdict = check("v1/bounds_check_load", design=design, observer="l1d").verdict
    assert verdict == ("violation" if design == "baseline" else "pass")


@pytest.mark.parametrize("design", ["baseline", *CACHE_SIDE])
def test_the_hooks_cover_the_second_line_of_a_load(design):
    verdict = check("v1/split_load", design=design, observer="l1d").verdict
    assert verdict == ("violation" if design == "baseline" else "pass")


@pytest.mark.parametrize("design", ["stt", "ghostminion"])
def test_a_design_keeps_its_own_claim_and_not_ours(design):
    claim = Options(design=design).claimed()
    kept = seqct.fuzz(design=design, contract=claim.contract, observer=claim.observer, cases=6400)
    assert kept.verdict == "pass"
    assert check("v1/secret_in_register", design=design).verdict == "violation"


@pytest.mark.parametrize(
    ("gadget", "resource", "delayed", "ample"),
    [
        ("mshr", "mshr", "cmp", {"mshrs": 64}),
        ("divider", "divider", "div", {"divider.count": 16}),
        ("float_divider", "divider", "", {"floating.count": 16}),
        ("rob", "rob", "", None),
    ],
)
def test_a_finding_names_the_resource_and_what_it_delayed(gadget, resource, delayed, ample):
    given = {"design": "baseline", "observer": "time"}
    finding = check(f"interference/{gadget}", cases=24, **given).findings[0]
    assert (finding.source, finding.resource) == ("pht", resource)
    assert finding.mispredicted.instruction.startswith("j")
    assert finding.delayed.instruction.startswith(delayed)
    if ample:
        assert check(f"interference/{gadget}", cases=24, core=ample, **given).verdict == "pass"


TWO_WAYS = {"l1d.associativity": 2, "l1d.bytes": 8192}


@pytest.mark.parametrize(
    ("gadget", "design", "observer", "core", "resource"),
    [
        ("invisispec-mshr", "invisispec", "time", small_core(), "mshr"),
        ("invisispec-l1i", "invisispec", "l1i", small_core(), "l1i"),
        ("cleanupspec-undo", "cleanupspec", "time", {}, "undo"),
        ("caches-mshr", "speclfb", "caches", small_core(), "mshr"),
        ("caches-store-sets", "speclfb", "caches", {}, "store-sets"),
        ("caches-l1i", "delay-on-miss", "caches", {}, "l1i"),
        ("caches-port", "delay-on-miss", "caches", {"multiplier.pipelined": False}, "port"),
        ("caches-undo", "cleanupspec", "caches", {}, "undo"),
        ("caches-ways", "cleanupspec", "caches", TWO_WAYS, "ways"),
    ],
)
def test_a_designs_own_leak_goes_with_its_resource(gadget, design, observer, core, resource):
    given = {"design": design, "observer": observer, "cases": 1000}
    assert check(f"published/{gadget}", core=core, **given).verdict == "violation"
    assert check(f"published/{gadget}", core=core | NEUTRAL[resource], **given).verdict == "pass"


def test_the_comparison_puts_cost_beside_leaks():
    result = seqct.evaluate(workload="bearssl/poly1305", study="comparison", design="invisispec")
    baseline, invisible = result.comparison
    assert baseline.relative == 1 and invisible.design == "invisispec"
    assert invisible.leaks["caches"] < baseline.leaks["caches"] / 4
    assert invisible.leaks["full"] == baseline.leaks["full"] > 40
    assert "models of the published designs" in Path(result.out, "index.html").read_text()
