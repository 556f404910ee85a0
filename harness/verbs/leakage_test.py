import json
from math import log2
from pathlib import Path

import pytest

from seqct import UsageError
from seqct.harness.verbs.leakage import Bound, leakage

EXAMPLES = Path(__file__).with_name("leakage_examples.elf")


@pytest.fixture
def run(tmp_path):
    def call(entry, **options):
        return leakage(EXAMPLES, entry=entry, out=tmp_path, **{"secret": "key"} | options)

    return call


def lower(result):
    return [each.lower_bits for each in result.bounds]


def upper(result):
    return [each.upper_bits for each in result.bounds]


@pytest.mark.parametrize(
    ("entry", "options", "bits"),  # acc, accd, trace, time, pages
    [
        ("within_a_line", {}, [0, 0, 0, 0, 0]),
        ("within_a_line", {"line_bytes": 16}, [2, 2, 0, 0, 0]),
        ("four_lines", {}, [2, 2, 0, 0, 0]),
        ("four_lines", {"line_bytes": 256}, [0, 0, 0, 0, 0]),
        ("four_lines", {"cache_bytes": 512}, [2, 0, 0, 0, 0]),
        ("unaligned", {}, [log2(5), log2(5), 0, 0, 1]),
        ("one_set", {}, [3, 0, 0, 0, 3]),
        ("preloaded", {}, [0, 0, 0, 0, 0]),
        ("declassifies", {}, [0, 0, 0, 0, 0]),
        ("when_long", {"public": "length"}, [2, 2, 0, 0, 0]),
        ("straddles", {}, [1, 1, 1, 1, 0]),
    ],
)
def test_both_bounds_meet_at_the_true_figure(run, entry, options, bits):
    result = run(entry, **options)
    assert lower(result) == pytest.approx(bits)
    assert upper(result) == pytest.approx(bits)
    assert result.verdict == ("not-constant-time" if any(bits) else "pass")


def test_a_second_lookup_shows_whether_it_hits(run):
    result = run("twice")
    assert lower(result) == pytest.approx([log2(3), log2(3), 1, 1, 0])
    assert upper(result) == pytest.approx([2, 2, 1, 1, 0])


@pytest.mark.parametrize(
    ("entry", "reason", "verdict"),
    [
        ("branches", "a secret decides a branch, in branches", "not-constant-time"),
        ("rarely_branches", "a secret decides a branch", "inconclusive"),
        ("through_a_store", "a store to a secret address", "not-constant-time"),
        ("flushes", "flushes", "not-constant-time"),
        ("may_fault", "no known range", "inconclusive"),
        ("faults", "invalid memory access", "inconclusive"),
    ],
)
def test_without_a_sound_upper_bound_it_says_so_and_never_passes(run, entry, reason, verdict):
    result = run(entry, cases=500)
    assert upper(result) == [None] * 5
    assert reason in result.reasons[-1]
    assert result.verdict == verdict
    assert "\n".join(result.lines()).count("no sound upper bound") == 6


def test_a_small_secret_is_measured_exactly_despite_branches(run):
    result = run("branches", secret="key:1")
    assert (result.exhaustive, result.cases) == (True, 256)
    assert upper(result)[:4] == lower(result)[:4] == [1, 1, 1, 1]


def test_a_program_that_does_not_start_is_inconclusive(run):
    assert run("twice", max_instructions=5).verdict == "inconclusive"


def test_a_secret_that_is_never_read_earns_no_pass(run):
    result = run("when_long")
    assert (result.verdict, upper(result)) == ("inconclusive", [0] * 5)


def test_the_result_is_stored(run, tmp_path):
    run("four_lines")
    stored = json.loads((tmp_path / "results.json").read_text())["result"]["bounds"][0]
    assert stored == {"attacker": "acc", "observations": 4, "lower_bits": 2, "upper_bits": 2}


def test_printed_bounds_are_rounded_outwards():
    assert Bound("acc", 3, 1.58, 2.01).cells() == ("1.5", "2.1")
    assert Bound("acc", 1, 0, 0).cells() == ("0.0", "0.0")


@pytest.mark.parametrize(
    "options",
    [{"ways": 0}, {"ways": 3}, {"line_bytes": 48}, {"cache_bytes": 2**31}, {"cases": -1}],
)
def test_impossible_options_are_refused(run, options):
    with pytest.raises(UsageError):
        run("twice", **options)


def test_a_secret_that_is_marked_during_the_run_is_varied_and_counted(run):
    result = run("marks_a_secret", secret=())
    assert (result.secret_bits, result.exhaustive) == (8, False)
    assert lower(result) == upper(result) == [2, 2, 0, 0, 0]


def test_a_public_input_that_is_marked_during_the_run_is_varied(run):
    assert run("marks_a_length").verdict == "not-constant-time"


def test_reading_one_secret_earns_no_pass_for_another_that_is_overwritten(run):
    result = run("sets_the_key", secret=["key", "other"])
    assert result.verdict == "inconclusive" and "overwrites the secret 'key'" in result.reasons[0]
