"""A campaign's pass is earned: each of these leaks would hide from a lazier tester."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import seqct
from seqct.harness import engine
from seqct.harness.campaign.result import CASES_FOR_EVERY_CLASS, State

LATE_ZERO = "xor r9d, r9d\n.rept 24\nimul r9, r9\n.endr\n"
# Only a wrong path shows bits 6 to 11 of rbx.
MISPREDICTED_LOAD = f"""\
and ebx, 0xfc0
{LATE_ZERO}
test r9, r9
je 1f
mov al, [r14 + rbx]
1: lfence
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fuzz(code, cases=640, **options):
    Path("case.asm").write_text(f".section .data.main\n{code}\n.test_case_exit:\n")
    return seqct.fuzz(test_case=["case.asm"], cases=cases, jobs=1, **options)


def sources(result):
    return {each.source for each in result.findings}


def bypass_of(register):
    """A load overtakes the store that erases `register`, and shows its bits 6 to 11."""
    return f"""\
mov [r14 + 0x1f00], {register}
mfence
{LATE_ZERO}
mov qword ptr [r14 + r9 + 0x1f00], 0
mov r10d, [r14 + 0x1f00]
and r10d, 0xfc0
mov r10b, [r14 + r10]
lfence
"""


@pytest.mark.parametrize(
    ("fetch", "exposure"),
    [
        ("", "test al, 2; jz 2f"),
        ("", "and eax, 0x1eff; mov al, [r14 + rax]"),  # One of the bits that leak is left.
        ("", "cmp rax, 0x1000; jl 2f"),
        ("mov rax, [r14 + 0x208]", "test ah, 0x80; jz 2f"),
        ("movq rax, xmm3", "test al, 0x21; jz 2f"),
        # The bit of rax shows, unless the same bit of rcx changes with it.
        ("and eax, 0x40", "xor ecx, eax; test cl, 0x40; jz 2f"),
    ],
)
def test_partners_vary_the_hidden_bits_of_an_exposed_word(fetch, exposure):
    code = f"{fetch}\n{bypass_of('rax')}{exposure}\nnop\n2: lfence\n{MISPREDICTED_LOAD}"
    assert sources(fuzz(code, design="cassandra")) == {"stl"}


def test_a_bypass_of_bits_that_the_contract_shows_is_no_leak():
    code = f"{bypass_of('rax')}and eax, 0xfc0\nmov al, [r14 + rax]\nlfence\n{MISPREDICTED_LOAD}"
    result = fuzz(code, design="cassandra")
    assert (result.verdict, result.effective_cases) == ("pass", 640)


@pytest.mark.parametrize(("patched", "found"), [("true", {"pht"}), ("false", {"pht", "stl"})])
def test_revizors_key_for_the_store_bypass_patch_is_honoured(patched, found):
    Path("config.yaml").write_text(f"x86_executor_enable_ssbp_patch: {patched}")
    # The branch leaks only for some inputs, so that the others show the bypass first.
    code = f"test cl, 1\njz 2f\n{MISPREDICTED_LOAD}2: lfence\n{bypass_of('rax')}"
    assert sources(fuzz(code, design="baseline", config="config.yaml")) == found


def test_a_design_with_a_weaker_claim_gets_a_verdict_on_that_too():
    result = seqct.fuzz(design="stt", cases=6_400, out="out")
    assert (result.verdict, result.own_claim) == ("violation", "pass")
    assert "stt itself claims, arch-seq" in "\n".join(result.lines())
    assert seqct.fuzz(design="stt", cases=7_040, out="out", resume=True).own_claim == "pass"
    assert seqct.tables("out/own-claim").summary["cases"] == 7_040


def test_an_old_pass_does_not_outlive_a_resumed_campaign_that_fails(monkeypatch):
    assert seqct.fuzz(cases=640, out="out").verdict == "pass"
    monkeypatch.setattr("seqct.harness.campaign.fuzz.stream", None)
    with pytest.raises(TypeError):
        seqct.fuzz(cases=1_280, out="out", resume=True)
    assert seqct.tables("out").summary["verdict"] == "inconclusive"


@pytest.mark.parametrize("contract", ["ct-cond", "ct-cond+bpas", "arch-seq"])
def test_baseline_passes_a_contract_that_covers_its_leak(contract):
    result = fuzz(MISPREDICTED_LOAD, design="baseline", contract=contract)
    assert result.verdict == "pass" and result.control["leaking_programs"] > 0
    assert sources(fuzz(MISPREDICTED_LOAD, design="baseline")) == {"pht"}


@pytest.mark.parametrize("branch", ["jmp rdx", "call rdx"])
def test_the_attacker_trains_the_btb_with_another_inputs_target(branch):
    code = f"""\
and ebx, 0xfc0
{LATE_ZERO}
lea rdx, [rip + 2f]
lea rdi, [rip + 1f]
test al, 3
cmovz rdx, rdi
add rdx, r9
{branch}
lfence
1: mov al, [r14 + rbx]
2: lfence
"""
    assert sources(fuzz(code, design="baseline")) == {"btb"}


@pytest.mark.parametrize(
    "move", ["push rax", "pop r15; push rcx", "lea rsp, [r14 + 0x800]; push 1", "call 3f; 3:"]
)
def test_a_test_case_may_move_its_stack(move):
    result = fuzz(f"{move}\n{MISPREDICTED_LOAD}", design="baseline")
    assert "pht" in sources(result) and result.problems == []


def test_a_default_campaign_runs_every_class_that_it_generates_on_a_wrong_path():
    result = seqct.fuzz(cases=20_000, seed=21)
    assert result.verdict == "pass" and result.mispredicting_share > 0.8
    assert 0.15 < result.counts["small_core_programs"] / result.programs < 0.35
    assert {"vector", "atomic", "prefetch", "16-byte load", "string"} <= set(result.control_classes)
    assert set(result.control_classes["1-byte load"]) == {"pht", "btb", "rsb", "stl"}
    assert {"division", "floating point"} <= set(result.classes_not_run)
    assert result.counts["repeated_cases"] > result.cases / 2
    assert result.counts["unmodelled_cases"] == 0
    assert result.own_claim == "pass"


@pytest.mark.parametrize("contract", ["arch-seq", "ct-cond"])
def test_partners_that_only_taint_vouches_for_are_a_limit(contract):
    result = seqct.fuzz(contract=contract, cases=640)
    assert f"{result.counts['unmodelled_cases']:,} partners" in "\n".join(result.lines())


def test_a_campaign_says_which_processor_it_wrote_for_and_resumes_with_it():
    assert seqct.fuzz(cases=64).cpu == engine.processors()[-1]
    seqct.fuzz(cpu="x86-64", cases=640, out="out")
    result = seqct.fuzz(cases=3_200, out="out", resume=True)
    assert result.cpu == "x86-64" and "32-byte load" in result.classes_not_run
    assert "no program had instructions beyond those of x86-64" in result.limits


def test_an_older_host_refuses_what_it_cannot_run(monkeypatch):
    monkeypatch.setattr(engine, "processors", lambda: ["x86-64", "x86-64-v2"])
    with pytest.raises(seqct.UsageError, match="this host cannot test programs for x86-64-v4"):
        seqct.fuzz(cpu="x86-64-v4")
    with pytest.raises(seqct.UsageError, match="only programs for x86-64-v3 expose"):
        seqct.fuzz(fault="wide-vector-bypass")
    assert seqct.faults(cases=2).not_planted == ["wide-vector-bypass", "masked-only"]


@pytest.mark.skipif("x86-64-v3" not in engine.processors(), reason="the host lacks x86-64-v3")
def test_only_a_wide_load_exposes_its_fault_and_the_finding_names_its_processor():
    (finding, *_) = seqct.fuzz(fault="wide-vector-bypass", cases=30_000).findings
    assert finding.cpu >= "x86-64-v3" and "mmword" in finding.mispredicted.instruction
    assert seqct.replay(finding.path).verdict == "violation"
    assert "// needs: x86-64-v" in Path(seqct.minimize(finding.path).assembly).read_text()


@pytest.mark.parametrize(
    ("cases", "generates", "withheld"),
    [
        (CASES_FOR_EVERY_CLASS, True, True),
        (CASES_FOR_EVERY_CLASS - 2, True, False),
        (CASES_FOR_EVERY_CLASS, False, False),
    ],
)
def test_a_generated_class_that_the_control_never_ran_withholds_the_pass(
    cases, generates, withheld
):
    state = State(
        control=Counter(programs=9, leaking_programs=1),
        classes={"atomic": Counter(pht=1)},
        control_classes={"integer": Counter(pht=1)},
        generated=Counter(integer=3, atomic=1, division=0),
        classified_cases=cases,
    )
    doubts = state.doubts("cassandra", generates)
    assert [each.rpartition(": ")[2] for each in doubts] == ["atomic"] * withheld


def test_dumped_programs_assemble_and_run_to_their_end():
    seqct.fuzz(contract="ct+div", cases=64 * 24, dump="dump", seed=4, jobs=2)
    paths = sorted(Path("dump").iterdir())
    assert [each.name for each in paths] == [f"program-{number:06}.S" for number in range(24)]
    for path in paths:
        include = f"-I{Path(seqct.__file__).parent}"
        subprocess.run(["gcc", "-nostdlib", "-static", include, path], check=True)
        subprocess.run(["./a.out"], check=True, timeout=60)
    assert re.search(r"\bdiv\b", "".join(each.read_text() for each in paths))
    with pytest.raises(seqct.UsageError, match="--dump"):
        seqct.fuzz(cases=64, dump="dump")
