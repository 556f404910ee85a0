import subprocess
from pathlib import Path

import pytest

from seqct.harness.acceptance.user import build, check, seqct

KEY = ("--secret", "key")
FEW = (*KEY, "--cases", 20)
MODES = ("--mode", "short:rounds=10", "--mode", "long:rounds=14")


def trace(elf, *arguments):
    return seqct("trace", elf, "--entry", elf.stem, *KEY, *arguments)


@pytest.fixture(scope="module")
def elf():
    return build("stream", "one_block")


@pytest.fixture(scope="module")
def traced(elf):
    return trace(elf).has("pass")


def test_a_stream_loop_waits_and_the_loops_inside_it_are_replayed():
    elf = build("stream", "stream")
    (mode,) = trace(elf, "--public", "blocks").has("pass")["modes"]
    waiting = [each for each in mode["branches"] if each["status"] == "input-dependent"]
    assert "stream" in {each["function"] for each in waiting}
    assert all(each["why_untraced"] for each in waiting)
    result = check(elf, *FEW, "--public", "blocks").has("pass")
    assert result["counts"]["wrongly_replayed_branches"] == 0
    assert result["replayed_share"] > 0.5


def test_the_paper_s_procedure_allows_a_stale_trace_and_the_default_does_not():
    # With this seed, neither of the two profile inputs is the rare request.
    arguments = build("stream", "rarely_rejects"), "--bystander=key", "--public=request", "--seed=2"
    findings = check(*arguments, "--trace-procedure", "paper").has("violation")["findings"]
    assert {each["source"] for each in findings} == {"btu"}
    seqct("replay", findings[0]["path"]).has("violation")
    check(*arguments).has("pass")


def test_stored_traces_steer_the_branches(elf, traced):
    assert check(elf, *FEW, "--traces", traced["traces"]).has("pass")["replayed_share"] > 0.95


def test_the_copy_with_embedded_traces_still_runs(traced):
    subprocess.run([traced["elf_with_traces"]], check=True)
    check(Path(traced["elf_with_traces"]), *FEW).has("pass")


@pytest.mark.parametrize("linking", ["-static", "-pie"])
def test_each_mode_has_its_own_traces(linking):
    copy = Path(trace(build("stream", "one_block", linking), *MODES).has("pass")["elf_with_traces"])
    short, long = (check(copy, *FEW, "--mode", name).has("pass") for name in ("short", "long"))
    assert short["mean_instructions"] < long["mean_instructions"]
    assert min(short["replayed_share"], long["replayed_share"]) > 0.95
    check(copy, *FEW).refuses("--mode short or long")
    check(copy, *FEW, "--mode", "medium").refuses("unknown mode 'medium'")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--mode", "short"], "NAME:SYMBOL=NUMBER"),
        (["--mode", "big:blocks=256"], "does not fit"),
        (["--mode", "a:blocks=1", "--mode", "a:blocks=2"], "two modes are called 'a'"),
        (["--mode", "a:blocks=1", "--public", "blocks"], "both an input and fixed"),
    ],
)
def test_a_bad_mode_is_refused(elf, arguments, cause):
    trace(elf, *arguments).refuses(cause)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "not a seqct trace file"),
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "damaged"),
        (lambda data: data[:8] + b"\x09" + data[9:], "trace format 9"),
    ],
)
def test_damaged_traces_are_refused(elf, traced, tmp_path, damage, cause):
    (tmp_path / "traces").write_bytes(damage(Path(traced["traces"]).read_bytes()))
    check(elf, *FEW, "--traces", tmp_path / "traces").refuses(cause)


def test_traces_for_something_else_are_refused(elf, traced):
    stored = (*FEW, "--traces", traced["traces"])
    check(build("stream", "one_block", "-O1"), *stored).refuses("another binary")
    check(elf, *stored, "--entry", "encrypt_block").refuses("start at 'one_block'")
    check(elf, *stored, "--crypto", "encrypt_*").refuses("take everything as crypto")


@pytest.mark.parametrize("entry", ["branch", "rare_branch"])
@pytest.mark.parametrize("procedure", ["taint", "paper"])
def test_a_secret_branch_gets_no_trace(entry, procedure, tmp_path):
    answer = trace(build("timing", entry), "--trace-procedure", procedure, "--out", tmp_path)
    assert f"branch in {entry}" in answer.has("not-constant-time")["reasons"][0]
    assert not list(tmp_path.iterdir())


def test_a_key_that_escapes_taint_gets_no_trace(tmp_path):
    answer = trace(build("secrets", "use_schedule", "-DEXPANDED=key"), "--out", tmp_path)
    assert "is read only before" in answer.has("inconclusive")["reasons"][0]
    assert not list(tmp_path.iterdir())


def test_marks_that_are_never_reached_get_no_trace():
    elf = build("secrets", "use_heap")
    seqct("trace", elf, "--entry", "use_heap").refuses("nothing is secret")
