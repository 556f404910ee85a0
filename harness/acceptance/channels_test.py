"""Each way in which a leak could pass, beside the correct code that has to."""

import subprocess

import pytest

from seqct.harness.acceptance.user import build, check, seqct

LEAKS, PASSES, OPEN = "not-constant-time", "pass", "inconclusive"


def run(entry, *arguments, flags=(), calls=1, secret="key"):
    elf = build("channels", entry, "-static", f"-DCALLS={calls}", *flags)
    return check(elf, "--secret", secret, "--cases", 24, *arguments)


@pytest.mark.parametrize("entry", ["exact_length", "magic_header", "two_conditions", "dispatch"])
def test_a_path_that_few_public_values_take_is_taken(entry):
    result = run(entry, "--public", "length", "--public", "header").has(LEAKS)
    seqct("replay", result["findings"][0]["path"]).has(LEAKS)


def test_bounds_keep_the_attacker_from_a_path_and_that_is_said():
    result = run("exact_length", "--public", "length=0..4096").has(PASSES)
    assert [each["branch"]["function"] for each in result["unreached"]] == ["exact_length"]
    run("exact_length", "--public", "length=5..0x2000000").has(LEAKS)


def test_an_abort_that_a_secret_decides_is_not_discarded():
    assert run("rejects_most_keys", "--public", "length").result["verdict"] in (LEAKS, OPEN)


def test_a_side_that_no_input_reached_is_listed():
    result = run("hashed_condition", "--public", "length").has(PASSES)
    assert len(result["unreached"]) == 1 and any("1 side" in each for each in result["limits"])


def test_a_length_that_overruns_its_buffers_is_discarded_and_counted():
    assert run("unbounded_length", "--public", "length").has(PASSES)["discarded_inputs"]
    assert not run("unbounded_length", "--public", "length=0..96").has(PASSES)["discarded_inputs"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("length=9..1", "not a range"),
        ("length=0..0x100000000", "not a range"),
        ("length=5", "MIN..MAX"),
        ("header=0..1", "only an integer"),
        ("header+24", "starts outside"),
        ("header+20:8", "has 24"),
    ],
)
def test_bad_bounds_and_offsets_are_refused(bad, cause):
    run("careful", "--public", bad).refuses(cause)


def test_a_secret_can_be_part_of_a_symbol():
    assert run("dispatch", "--public", "length", secret="key+1:2").has(PASSES)
    run("dispatch", "--public", "length", secret="key+0:1").has(LEAKS)


@pytest.mark.parametrize(
    ("entry", "secret", "reason"),
    [
        ("not_ready", "key", "never reads"),
        ("folded", "fixed", "never reads"),
        ("one_byte_replaced", "key", "overwrites"),
    ],
)
def test_a_secret_that_is_not_used_earns_no_pass(entry, secret, reason):
    assert reason in run(entry, secret=secret).has(OPEN)["reasons"][0]


def test_unread_bytes_are_listed_and_an_update_in_place_is_a_use():
    assert run("updated_in_place").has(PASSES)["unread_secrets"] == ["bytes 1-31 of 'key'"]


def test_a_leak_outranks_an_unused_secret():
    result = run("write_length", "--secret", "message").has(LEAKS)
    assert result["findings"][0]["transmitter"] == "system-call" and result["doubts"]


def test_no_crypto_function_earns_no_pass():
    assert "no crypto" in run("careful", "--crypto", "folded").has(OPEN)["reasons"][0]


@pytest.mark.parametrize("entry", ["write_secret_bytes", "float_move", "frees_a_copy"])
def test_what_only_resembles_a_channel_passes(entry):
    run(entry).has(PASSES)


def test_freeing_a_copy_passes_with_a_shared_c_library_too():
    check(build("channels", "frees_a_copy", "-DCALLS=2"), "--secret", "key", "--cases", 24).has(
        PASSES
    )


@pytest.mark.parametrize(
    ("entry", "unit"), [("float_multiply", "floating-point"), ("same_quotient_size", "division")]
)
@pytest.mark.parametrize("observer", ["full", "time"])
def test_any_secret_operand_of_variable_time_arithmetic_leaks(entry, unit, observer):
    result = run(entry, "--observer", observer).has("violation")
    assert {(each["source"], each["transmitter"]) for each in result["findings"]} == {
        ("latency", unit)
    }
    assert "the software can avoid it" in result["reasons"][0]
    run(entry, "--contract", "ct+div-seq").has(LEAKS)
    run(entry, "--software-only").has(LEAKS)


@pytest.mark.parametrize("entry", ["rounding_mode", "exception_flags", "popped_flags"])
def test_a_secret_is_followed_through_status_and_control_registers(entry):
    result = run(entry, "--observer", "full" if entry == "rounding_mode" else "l1d").result
    assert entry in {each["function"] for each in result["findings"] + result["problems"]}


@pytest.mark.parametrize("entry", ["drawn_nonce", "nonce_from_device", "two_draws", "seeded_nonce"])
def test_what_the_code_draws_is_secret(entry):
    (finding,) = run(entry, flags=["-DSEEDED"]).has(LEAKS)["findings"]
    seqct("replay", finding["path"]).has(LEAKS)
    run(entry, "--public-randomness", flags=["-DSEEDED"]).has(PASSES)


@pytest.mark.parametrize("entry", ["takes_from_pool", "takes_at_cursor", "mixes_with_counter"])
def test_a_generator_is_secret_wherever_it_keeps_its_place(entry):
    run(entry, "--software-only", flags=["-DSEEDED"]).has(LEAKS)


def test_code_that_only_one_vendor_runs_is_tested():
    result = run("leaks_on_intel", "--software-only", "--cpu", "x86-64").has(LEAKS)
    (finding,) = result["findings"]
    assert (result["cpus"], finding["cpu"]) == ({"x86-64": LEAKS}, "x86-64-intel")
    seqct("replay", finding["path"]).has(LEAKS)


@pytest.mark.parametrize("entry", ["seeded_and_careful", "checks_public_key"])
def test_randomness_in_start_up_is_no_reason_for_doubt(entry):
    assert "start-up" in run(entry, flags=["-DSEEDED"]).has(PASSES)["limits"][-1]


@pytest.mark.parametrize(
    ("entry", "calls", "flags"),
    [
        ("late_call", 2, ()),
        ("late_call", 300, ()),
        ("carried_over", 2, ()),
        ("late_call", 3, ("-DCHECKS_RESULTS",)),
    ],
)
def test_every_call_counts(entry, calls, flags):
    result = run(entry, calls=calls, flags=flags).has(LEAKS)
    assert result["calls"] == calls
    seqct("replay", result["findings"][0]["path"]).has(LEAKS)


@pytest.mark.parametrize("flags", [(), ("-DCHECKS_RESULTS",)])
def test_what_the_caller_does_between_calls_is_not_held_against_the_entry(flags):
    assert run("careful", calls=5, flags=flags).has(PASSES)["calls"] == 5


def test_the_budget_ends_a_program_that_calls_for_ever():
    result = run("careful", "--max-instructions", 200_000, calls=10**9).has(PASSES)
    assert result["calls"] > 10 and any("was stopped" in each for each in result["limits"])


@pytest.fixture
def libraries(tmp_path, monkeypatch):
    """`safe` and `leaky` each hold a libx.so."""
    monkeypatch.chdir(tmp_path)
    for name, index in (("safe", "0"), ("leaky", "*k * 64")):
        (tmp_path / name).mkdir()
        source = f"volatile char t[16384]; int f(unsigned char *k) {{ return t[{index}] + *k; }}"
        compile_(source, "-shared", "-fPIC", "-o", f"{name}/libx.so")
    return tmp_path


def compile_(source, *flags):
    subprocess.run(["gcc", "-O2", "-x", "c", "-", *flags], input=source, text=True, check=True)


MAIN = "void (*volatile p)(void) = run; p();"
DRIVER = f"int f(void *); char key[4], s; void run() {{ s = f(key); }} int main() {{ {MAIN} }}"


@pytest.mark.parametrize(
    ("link", "variable", "chosen"),
    [
        ("--enable-new-dtags,-rpath,$ORIGIN/safe", {}, "safe"),
        ("--enable-new-dtags,-rpath,$ORIGIN/safe", {"LD_LIBRARY_PATH": "leaky"}, "leaky"),
        ("--disable-new-dtags,-rpath,$ORIGIN/leaky", {"LD_LIBRARY_PATH": "safe"}, "leaky"),
        ("--enable-new-dtags,-rpath,$ORIGIN/safe", {"LD_PRELOAD": "leaky/libx.so"}, "leaky"),
    ],
)
def test_the_libraries_are_those_that_the_loader_chooses(
    libraries, monkeypatch, link, variable, chosen
):
    compile_(DRIVER, "-Lsafe", "-lx", f"-Wl,{link}", "-o", "run")
    for name, value in variable.items():
        monkeypatch.setenv(name, str(libraries / value))
    result = check(libraries / "run", "--secret", "key", "--cases", 8).has(
        PASSES if chosen == "safe" else LEAKS
    )
    assert len(result["libraries"][str(libraries / chosen / "libx.so")]) == 64


def test_the_entry_can_be_a_function_of_a_library(libraries):
    compile_(DRIVER, "-Lleaky", "-lx", "-Wl,-rpath,$ORIGIN/leaky", "-o", "run")
    seqct("check", "run", "--entry", "f", "--secret", "key", "--cases", 8).has(LEAKS)


def test_a_missing_library_is_named_in_the_loader_s_words(libraries):
    compile_(DRIVER, "-Lleaky", "-lx", "-o", "run")
    check(libraries / "run", "--secret", "key").refuses("libx.so: cannot open shared object")


def test_start_up_reads_only_the_files_that_it_is_allowed_to(tmp_path):
    (tmp_path / "settings").write_text("x")
    source = f"""#include <stdio.h>
        char key, out; void run(void) {{ out = key; }}
        int main() {{ if (!fopen("{tmp_path}/settings", "r")) return 1; {MAIN} }}"""
    compile_(source, "-static", "-o", tmp_path / "run")
    check(tmp_path / "run", "--secret", "key").refuses("--allow-read")
    check(tmp_path / "run", "--secret", "key", "--cases", 8, "--allow-read", tmp_path).has(PASSES)
