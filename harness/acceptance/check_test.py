import pytest

from seqct.harness import cli
from seqct.harness.acceptance.user import BACKENDS, COMPILERS, build, check, leaking_line, seqct

# Each further processor costs a start-up, and runs other code only in the C library.
ONE_CPU = ("--cpu", "x86-64")
KEY = ("--secret", "key", "--cases", 60, *ONE_CPU)
SECRET = ("--bystander", "secret", "--cases", 120, *ONE_CPU)
BASELINE = ("--design", "baseline")


def place(finding):
    return finding["source"], finding["function"], finding["line"]


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("linking", ["-static", "-static-pie", "-no-pie", "-pie"])
def test_a_secret_is_followed_through_heap_sse_and_tls(compiler, linking):
    clean, leaky = (
        build("timing", entry, linking, compiler=compiler) for entry in ("mix", "mix_then_lookup")
    )
    assert check(clean, "--secret", "key", "--cases", 60).has("pass")["unread_secrets"] == []
    (finding,) = check(leaky, *KEY).has("not-constant-time")["findings"]
    line = leaking_line("timing", "mix_then_lookup")
    assert place(finding) == ("sequential", "mix_then_lookup", line)
    assert finding["file"].endswith("timing.c")


@pytest.mark.parametrize("linking", ["-static", "-pie"])
def test_a_thread_local_symbol_can_be_the_secret(linking):
    elf = build("timing", "thread_lookup", linking)
    check(elf, "--secret", "thread_key").has("not-constant-time")
    check(elf, "--bystander", "thread_key:23").has("pass")


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(
    ("entry", "source", "function"),
    [("v1", "pht", "bounds_check"), ("v2", "btb", "transmit"), ("v4", "stl", "v4")],
)
def test_spectre_leaks_on_baseline_and_not_on_cassandra(compiler, entry, source, function):
    elf = build("spectre", entry, compiler=compiler)
    findings = check(elf, *SECRET, *BASELINE).has("violation")["findings"]
    expected = (source, function, leaking_line("spectre", entry))
    assert expected in map(place, findings)
    finding = next(each for each in findings if place(each) == expected)
    assert finding["in_scope"] and finding["mispredicted"]["line"]
    assert check(elf, *SECRET).has("pass")["unread_secrets"] == ["'secret'"]

    (again,) = seqct("replay", finding["path"]).has("violation")["findings"]
    assert place(again) == expected
    seqct("replay", finding["path"], "--design", "cassandra+stl").has("pass")


@pytest.mark.parametrize("backend", BACKENDS[1:])
@pytest.mark.parametrize(("entry", "source"), [("v1", "pht"), ("v2", "btb"), ("v4", "stl")])
def test_gem5_confirms_the_leaks_and_the_defence(backend, entry, source):
    elf = build("spectre", entry)
    arguments = elf, "--bystander", "secret", "--cases", 8, "--backend", backend
    findings = check(*arguments, *BASELINE).has("violation")["findings"]
    assert source in {each["source"] for each in findings}
    check(*arguments).has("pass")


@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_a_leak_that_gem5_hides_earns_no_pass(backend):
    arguments = "--bystander", "secret", "--cases", 8, "--backend", backend, *BASELINE
    elf = build("spectre", "v1", "-DHIDDEN_FROM_GEM5")
    (reason,) = check(elf, *arguments).has("inconclusive")["reasons"]
    assert "the embedded backend" in reason and "bounds_check" in reason


@pytest.mark.parametrize("entry", ["v1", "v4"])
def test_a_fenced_twin_passes_on_baseline(entry):
    check(build("spectre", entry, "-DFENCED"), *SECRET, *BASELINE).has("pass")


def test_cassandra_alone_leaves_store_bypass_open():
    result = check(build("spectre", "v4"), *SECRET, "--design", "cassandra").has("violation")
    assert {each["source"] for each in result["findings"]} == {"stl"}


def test_a_gadget_outside_crypto_code_is_a_violation_out_of_scope():
    answer = check(build("spectre", "beside_crypto"), *SECRET, "--crypto", "crypto_*")
    findings = answer.has("violation")["findings"]
    assert {(each["function"], each["in_scope"]) for each in findings} == {("bounds_check", False)}


def test_the_gate_stops_a_redirect_into_crypto_code():
    arguments = build("spectre", "redirect"), *SECRET, "--crypto", "crypto_*"
    findings = check(*arguments, "--design", "cassandra-ungated").has("violation")["findings"]
    assert {(each["function"], each["redirect"]) for each in findings} == {("crypto_lookup", True)}
    check(*arguments).has("pass")


@pytest.mark.parametrize(("entry", "callee"), [("v1", "bounds_check"), ("v2", "transmit")])
def test_what_crypto_code_calls_is_crypto_code(entry, callee):
    result = check(build("spectre", entry), *SECRET, "--crypto", entry).has("pass")
    assert callee in result["functions"]


@pytest.mark.parametrize(("entry", "transmitter"), [("lookup", "load"), ("branch", "branch")])
def test_code_that_is_not_constant_time_is_blamed_and_not_the_design(entry, transmitter):
    (finding,) = check(build("timing", entry), *KEY).has("not-constant-time")["findings"]
    assert place(finding) == ("sequential", entry, leaking_line("timing", entry))
    assert finding["transmitter"] == transmitter
    seqct("replay", finding["path"]).has("not-constant-time")


def test_the_console_gives_no_length_where_no_run_was_measured(tmp_path, capsys):
    arguments = build("timing", "lookup"), *KEY, "--cases=2", "--software-only", f"--out={tmp_path}"
    assert cli.main(["check", *map(str, arguments)]) == 1
    shown = capsys.readouterr().out
    assert "0 of them effective; 1 call\n" in shown and "replayed" not in shown


def test_a_branch_that_one_key_in_four_billion_takes_is_named():
    (problem,) = check(build("timing", "rare_branch"), *KEY).has("inconclusive")["problems"]
    assert place(problem)[1:] == ("rare_branch", leaking_line("timing", "rare_branch"))


@pytest.mark.parametrize(
    ("entry", "verdict"),
    [
        ("write_public_code", "pass"),
        ("write_secret_code", "inconclusive"),
        ("look_up_through_code", "not-constant-time"),
    ],
)
def test_a_secret_is_followed_through_code_that_the_victim_writes(entry, verdict):
    check(build("timing", entry), *KEY).has(verdict)


@pytest.mark.parametrize("backend", BACKENDS[1:])
@pytest.mark.parametrize(
    ("entry", "reason"), [("write_public_code", "writes code"), ("spin_if_slow", "long after")]
)
def test_what_gem5_cannot_follow_ends_soon(backend, entry, reason):
    answer = check(build("timing", entry, "-static"), *KEY, "--backend", backend)
    assert reason in answer.has("inconclusive")["reasons"][0]


def test_division_is_the_design_s_leak_unless_the_contract_exposes_it():
    elf = build("timing", "divide")
    (finding,) = check(elf, *KEY).has("violation")["findings"]
    assert place(finding) == ("latency", "divide", leaking_line("timing", "divide"))
    (finding,) = check(elf, *KEY, "--contract", "ct+div-seq").has("not-constant-time")["findings"]
    assert finding["transmitter"] == "division"


@pytest.mark.parametrize(
    ("entry", "contract", "verdict"),
    [
        ("lookup_in_line", "ct-seq", "not-constant-time"),
        ("lookup_in_line", "line-seq", "pass"),
        ("lookup", "line-seq", "not-constant-time"),
        ("lookup", "page-seq", "pass"),
        ("lookup_across_pages", "page-seq", "not-constant-time"),
        ("rare_branches_in_turn", "page-seq", "inconclusive"),
    ],
)
def test_a_coarse_contract_hides_the_offset_in_a_line_or_page(entry, contract, verdict):
    check(build("timing", entry), *KEY, "--contract", contract).has(verdict)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_marks_work_before_and_inside_the_entry_function(compiler):
    check(build("secrets", "use_heap", "-DMARKED=heap", compiler=compiler)).has("not-constant-time")
    check(build("secrets", "mark_inside", compiler=compiler)).has("not-constant-time")
    check(build("secrets", "declassify", compiler=compiler), "--cases", 60).has("pass")


def test_marks_that_are_never_reached_make_nothing_secret():
    check(build("secrets", "use_heap")).refuses("nothing is secret")


def test_an_option_cannot_make_a_marked_secret_public():
    elf = build("secrets", "use_schedule", "-DMARKED=schedule")
    check(elf, "--public", "schedule").refuses("marked as secret")


def test_a_key_that_was_expanded_before_the_entry_function_earns_no_pass():
    named = build("secrets", "use_schedule", "-DEXPANDED=key")
    marked = build("secrets", "use_schedule", "-DEXPANDED=heap", "-DMARKED=heap")
    for answer in check(named, *KEY), check(marked, "--cases", 60):
        assert "is read only before 'use_schedule'" in answer.has("inconclusive")["reasons"][0]
        assert len(answer.result["secrets_read_early"]) == 1
    check(named, "--secret", "schedule").has("not-constant-time")


@pytest.mark.parametrize("how", ["-DEXPANDED=key", "-DBRANCHES"])
def test_reading_the_key_again_does_not_excuse_a_schedule_from_start_up(how):
    elf = build("secrets", "use_both", how)
    (reason,) = check(elf, *KEY).has("inconclusive")["reasons"]
    assert "lookup" in reason and "schedule+0x0" in reason
    check(elf, *KEY, "--secret", "schedule").has("not-constant-time")
    seqct("leakage", elf, "--entry", elf.stem, "--secret", "key").has("inconclusive")


def test_start_up_s_use_of_a_thread_local_key_is_seen():
    elf = build("secrets", "use_schedule", "-DEXPANDED=thread_key")
    check(elf, "--secret", "thread_key", "--cases", 60).has("inconclusive")


def test_a_key_byte_that_is_passed_by_value_earns_no_pass():
    elf = build("secrets", "use_key", "-DARGUMENT")
    answer = seqct("check", elf, "--entry", "use_argument", *KEY)
    assert "an argument" in answer.has("inconclusive")["reasons"][0]


@pytest.mark.parametrize("entry", ["use_key", "expand_again"])
def test_a_schedule_from_start_up_is_harmless_if_it_is_not_used(entry):
    check(build("secrets", entry, "-DEXPANDED=key"), *KEY).has("pass")


def test_a_key_that_the_entry_function_draws_at_random_is_still_secret():
    check(build("secrets", "generate_key"), *KEY).has("not-constant-time")


@pytest.mark.parametrize("entry", ["set_key", "set_short_key"])
def test_a_key_that_the_entry_function_replaces_earns_no_pass(entry):
    reasons = check(build("secrets", entry), *KEY).has("inconclusive")["reasons"]
    assert "overwrites the secret 'key'" in reasons[-1]


@pytest.mark.parametrize("backend", BACKENDS[1:])
@pytest.mark.parametrize(
    ("flags", "entries", "verdict"),
    [(("-DHIDDEN_FROM_GEM5",), 512, "inconclusive"), ((), 512, "violation"), ((), 2, "pass")],
)
def test_a_gem5_script_earns_a_pass_only_for_leaks_that_gem5_can_show(
    backend, tmp_path, flags, entries, verdict
):
    script = tmp_path / "mine.py"
    script.write_text(f"def build_cpu(cpu):\n    cpu.numROBEntries = {entries}\n    return cpu\n")
    elf = build("spectre", "v1", "-static", *flags)
    check(elf, "--bystander", "secret", "--backend", backend, "--design", script).has(verdict)
