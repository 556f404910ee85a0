import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import seqct
from seqct.harness import engine
from seqct.harness.options import Options
from seqct.harness.results.symbols import Sandbox
from seqct.harness.revizor import client, files
from seqct.harness.revizor.config import Config

BRANCH, LOAD, STORE = range(3)

SPECTRE = """\
.intel_syntax noprefix
.section .data.main
.macro.measurement_start: nop qword ptr [rax + 0xff]
mov rbx, qword ptr [r14 + 0x100]
cmp qword ptr [r14], 0   # slow
je .done
and rbx, 0b111111000000
mov rax, qword ptr [r14 + rbx]
.done:
.test_case_exit: nop
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_violation(folder, newline="\n", encoding="utf-8"):
    folder.mkdir()
    (folder / "program.asm").write_text(SPECTRE, encoding, newline=newline)
    for number, secret in enumerate((0x40, 0xC0)):
        data = bytearray(0x3000)
        data[0x100] = secret
        (folder / f"input_{number:04}.bin").write_bytes(data)
    return folder


@pytest.mark.parametrize("clause", ["seq", "cond"])
def test_our_model_agrees_with_revizors(clause):
    settings = {"contract_execution_clause": [clause], "model_max_nesting": 1}
    options = Options(contract=f"ct-{clause}", contract_nesting=1)
    sandbox = Sandbox().areas["secrets"].start
    for seed in range(25):
        theirs = client.ask(settings, "trace", seed=str(seed), inputs=4)
        program = engine.link_revizor_code(bytes.fromhex(theirs["code"]))
        inputs = [files.input_of(bytes.fromhex(each)) for each in theirs["inputs"]]
        ours = options.tester().observe(program, inputs)
        for observed, expected in zip(ours, theirs["traces"], strict=True):
            kinds = np.frombuffer(observed["kinds"], np.uint8)
            values = np.frombuffer(observed["values"], np.int64) - sandbox
            accesses = values[(kinds != BRANCH) & (values < 0x3000)].tolist()
            # Revizor counts from the page below its sandbox, and sees a read-modify-write twice.
            previous, wanted = None, []
            for entry in expected:
                wanted += [entry[1] - 0x1000] if entry[0] == "mem" and entry != previous else []
                previous = entry
            assert accesses == wanted, theirs["assembly"]


def test_revizors_programs_leak_on_baseline_and_not_on_cassandra():
    baseline = seqct.fuzz(engine="revizor", design="baseline", cases=1_920)
    assert "pht" in {each.source for each in baseline.findings}
    assert seqct.minimize(baseline.findings[0].path).instructions <= 12
    assert seqct.fuzz(engine="revizor", cases=1_920).verdict == "pass"


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_a_violation_folder_replays(tmp_path, newline, encoding):
    folder = write_violation(tmp_path / "violation", newline, encoding)
    assert seqct.replay(folder, design="baseline").findings[0].source == "pht"
    assert seqct.replay(folder).verdict == "pass"


def test_the_configurations_contract_is_used(tmp_path, capsys):
    folder = write_violation(tmp_path / "violation")
    Path("cond.yaml").write_text("contract_execution_clause: [cond]\nexecutor_mode: P+P\n")
    result = seqct.replay(folder, config="cond.yaml", design="baseline")
    assert (result.contract, result.findings) == ("ct-cond", [])
    assert "executor_mode" in capsys.readouterr().err


def test_a_test_case_is_fuzzed_with_inputs_of_our_own():
    Path("case.asm").write_text(SPECTRE.replace("je ", "jl "))
    assert seqct.fuzz(test_case=["case.asm"], design="baseline", cases=640).verdict == "violation"


@pytest.mark.parametrize(
    "line",
    [
        "faults_allowlist: [div-by-zero]",
        "contract_execution_clause: [nullinj-fault]",
        "instruction_set: arm64",
    ],
)
def test_a_key_that_cannot_be_honoured_is_named(line):
    Path("config.yaml").write_text(line)
    with pytest.raises(seqct.UsageError, match=line.partition(":")[0]):
        seqct.fuzz(config="config.yaml", engine="revizor")


def test_a_program_that_revizor_cannot_finish_is_counted_and_skipped():
    # Blocks this short are often empty, and then have no place for Revizor's patch of the flags.
    Path("short.yaml").write_text("program_size: 4\navg_mem_accesses: 2\nmin_bb_per_function: 4\n")
    result = seqct.fuzz(engine="revizor", config="short.yaml", cases=640, jobs=1)
    assert result.programs == 10 and result.counts["skipped_programs"] > 0
    assert any("skipped" in line for line in result.lines())


def test_each_category_is_generated_and_runs():
    mnemonics = {
        "BASE-BITBYTE": "bt[crs]?|bs[fr]",
        "BASE-CONVERT": "cbw|cwde?|cdq",
        "BASE-MISC": "lea",
        "BASE-SEMAPHORE": "lock",
        "BASE-STRINGOP": "rep",
        "LONGMODE-CONVERT": "cdqe|cqo",
        "LONGMODE-DATAXFER": "movsxd",
        "SSE-DATAXFER": "mov[au]ps",
        "SSE-LOGICAL_FP": "andn?ps",
        "SSE-SSE": "shufps|unpck[hl]ps",
        "SSE2-DATAXFER": "movdq[au]",
        "SSE2-LOGICAL": "pxor|pand",
        "SSE2-LOGICAL_FP": "andn?pd",
        "SSE2-SSE": "padd[bwdq]",
    }
    categories = [*mnemonics, "BASE-LOGICAL", "BASE-COND_BR"]
    Path("all.yaml").write_text(f"instruction_categories: {categories}\nprogram_size: 100\n")
    result = seqct.fuzz(engine="revizor", config="all.yaml", cases=1_024, dump="dump", jobs=1)
    assert (result.verdict, result.problems) == ("pass", [])
    text = "".join(each.read_text() for each in Path("dump").iterdir())
    assert [key for key, each in mnemonics.items() if not re.search(rf"\b({each}) ?\b", text)] == []


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("instruction_categories: [BASE-BINARY, BASE-PUSH]", "BASE-PUSH"),
        ("instruction_allowlist: [rdrand]", "rdrand"),
    ],
)
def test_what_cannot_be_generated_is_refused(line, name):
    Path("config.yaml").write_text(line)
    with pytest.raises(seqct.UsageError, match=f"cannot generate {name}"):
        seqct.fuzz(config="config.yaml", engine="revizor", cases=64)


def test_included_files_come_first_and_are_found_beside_their_includer():
    Path("shared").mkdir()
    Path("shared/clauses.yaml").write_text(
        "contract_observation_clause: memory\nfile: !include window.yaml\nprogram_size: 7\n"
    )
    Path("shared/window.yaml").write_text(
        "model_max_spec_window: 9\ninstruction_blocklist_append: [adc]\n"
    )
    Path("more.yaml").write_text("contract_execution_clause: [bpas]\n")
    Path("top.yaml").write_text(
        "program_size: 8\nfile: !include shared/clauses.yaml\nfile: !include more.yaml\n"
        "instruction_blocklist_append: [sbb]\n"
    )
    config = Config.read("top.yaml")
    assert config.options == {"contract": "mem-bpas", "contract_window": 9}
    assert config.generator == {"program_size": 8, "instruction_blocklist_append": ["adc", "sbb"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file: !include config.yaml", "includes itself"),
        ("file: !include absent.yaml", "cannot read absent.yaml"),
        ("file: other.yaml", "!include"),
        ("file: !include empty.yaml\n" * 20, "more than 16 files"),
    ],
)
def test_a_bad_include_names_its_cause(text, cause):
    Path("empty.yaml").touch()
    Path("config.yaml").write_text(text)
    with pytest.raises(seqct.UsageError, match=cause):
        Config.read("config.yaml")


def test_an_assembly_error_names_its_line():
    Path("case.asm").write_text(SPECTRE.replace("and rbx", "annd rbx"))
    with pytest.raises(seqct.UsageError, match=r"case\.asm:7"):
        seqct.fuzz(test_case=["case.asm"])


def test_a_comment_that_is_not_ascii_is_read_in_any_locale():
    Path("case.asm").write_text("# Zoë\n" + SPECTRE.replace("je ", "jl "), "utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = ["fuzz", "--test-case", "case.asm", "--design", "baseline", "--cases", "640"]
    done = subprocess.run(
        [sys.executable, "-m", "seqct", *command],
        env=os.environ | locale | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
    )
    assert b"Verdict: violation" in done.stdout
