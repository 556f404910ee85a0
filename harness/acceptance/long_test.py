"""A long run costs less than many short ones, and what happens only at its end is still found."""

from seqct.harness.acceptance.user import build, check, seqct

KEY = ("--secret", "key", "--cpu", "x86-64")
GADGET = (*KEY, "--bystander", "record+8")


def test_careful_code_passes_and_what_the_control_skipped_is_said():
    result = check(build("long", "careful"), *KEY).has("pass")
    assert result["mean_instructions"] > 1_000_000 and result["replayed_share"] > 0.99
    assert result["control"]["verdict"] == "pass" and "skipped" in result["limits"][-1]


def test_the_software_is_judged_to_the_end():
    check(build("long", "looks_up_last"), *KEY).has("not-constant-time")
    check(build("long", "divides_last"), *KEY).has("violation")


def test_the_control_finds_a_gadget_beyond_what_it_skips():
    control = check(build("long", "checks_bounds_last"), *GADGET).has("pass")["control"]
    (finding,) = control["findings"]
    assert (finding["source"], finding["function"]) == ("pht", "check_bounds")
    seqct("replay", finding["path"]).has("violation")
    seqct("replay", finding["path"], "--design", "cassandra+stl").has("pass")


def test_a_design_that_predicts_one_branch_is_attacked_to_the_end_and_past_a_leak():
    answer = check(build("long", "leaks_twice"), *GADGET, "--crypto", "stir")
    result = answer.has("not-constant-time")
    assert "pht" in {each["source"] for each in result["findings"] + result["problems"]}
