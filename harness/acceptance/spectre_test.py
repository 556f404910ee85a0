"""Victims in plain C, with the driver that a newcomer would write."""

import os
import re
import shutil
from pathlib import Path

import pytest

import seqct
from seqct.harness.acceptance.user import build
from seqct.harness.binary.target import Target
from seqct.harness.checking.check import check_target
from seqct.harness.options import Options

SOURCE = Path(__file__).with_name("victims") / "gadgets.c"
VICTIMS = re.findall(r"FUNCTION void (v\d_\w+)\(", SOURCE.read_text())
BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-O2")]
SOURCES = {"v1": "pht", "v2": "btb", "v4": "stl"}
# Each victim gets one build in turn, or all four with SEQCT_EVERY_BUILD=1.
CASES = [
    (victim, *how)
    for number, victim in enumerate(VICTIMS)
    for how in (BUILDS if os.environ.get("SEQCT_EVERY_BUILD") else [BUILDS[number % 4]])
]


def check(tmp_path, victim, compiler, level, *flags, design="baseline"):
    elf = build(
        "gadgets",
        "masked",
        level,
        "-static",
        *flags,
        compiler=compiler if shutil.which(compiler) else "gcc",
    )
    public = "idx", "narrow", "signed_index", "guess", "request"
    target = Target(elf=elf, entry=victim, bystander=("secret",), public=public)
    return check_target(target, Options(design=design, out=tmp_path / design), cases=32)


def test_there_are_enough_victims():
    assert len(VICTIMS) >= 30 and sum(each.startswith("v4") for each in VICTIMS) >= 10


# Unoptimised, these reach their load on other wrong paths first, where no aim can succeed.
DECOYED = [("v1_counts_down", "gcc", "-O0"), ("v4_between_two_stores", "gcc", "-O0")]


@pytest.mark.parametrize(("victim", "compiler", "level"), sorted({*CASES, *DECOYED}))
def test_each_leaks_on_baseline_with_a_pair_that_replays(tmp_path, victim, compiler, level):
    result = check(tmp_path, victim, compiler, level)
    leaks = [each for each in result.findings if each.source == SOURCES[victim[:2]]]
    assert result.verdict == "violation" and leaks, result.reasons
    again = seqct.replay(leaks[0].path).findings
    assert {(each.kind, each.address) for each in again} == {("violation", leaks[0].address)}


@pytest.mark.parametrize(("victim", "compiler", "level"), CASES)
def test_each_fenced_twin_passes_unless_a_spill_is_bypassed(tmp_path, victim, compiler, level):
    result = check(tmp_path, victim, compiler, level, "-DFENCED")
    if level == "-O0" and result.verdict == "violation":
        assert {each.source for each in result.findings} == {"stl"}
    else:
        assert result.verdict == "pass", result.reasons


@pytest.mark.parametrize("victim", ["masked", "clamped"])
def test_an_index_that_is_masked_passes(tmp_path, victim):
    assert check(tmp_path, victim, "gcc", "-O2").verdict == "pass"


@pytest.mark.parametrize("victim", VICTIMS[::6])
def test_the_default_design_closes_what_the_control_shows(tmp_path, victim):
    result = check(tmp_path, victim, "gcc", "-O2", design="cassandra+stl")
    assert (result.verdict, result.control.verdict) == ("pass", "violation"), result.reasons
    assert result.answers[0].startswith("Constant time: yes")
    assert "leaks through speculation" in result.answers[1] and "no leak" in result.answers[2]
    assert seqct.replay(result.control.findings[0].path).verdict == "violation"
