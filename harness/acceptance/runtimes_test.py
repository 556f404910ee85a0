import os
import shutil
import subprocess
from pathlib import Path

import pytest

from seqct.harness.acceptance.user import build, check, leaking_line, seqct

VICTIMS = Path(__file__).with_name("victims")
QUICK = ("--software-only", "--cpu", "x86-64")


def test_a_test_for_valgrind_keeps_its_values_and_only_its_marks_are_secret():
    check(build("memcheck", "main"), "--cpu", "x86-64", "--cases", 20).has("pass")
    (finding,) = check(build("memcheck", "main", "-DLEAKS"), *QUICK).has("not-constant-time")[
        "findings"
    ]
    assert finding["line"] == leaking_line("memcheck", "main")


def test_a_secret_in_memory_that_is_said_to_hold_none_is_named():
    result = check(build("memcheck", "main", "-DASSERTS"), *QUICK).has("not-constant-time")
    assert [each["transmitter"] for each in result["findings"]] == ["assertion"]


def test_a_thread_runs_during_start_up_and_an_exception_is_caught(tmp_path):
    elf = tmp_path / "lookup"
    subprocess.run(["g++", "-O2", "-pthread", VICTIMS / "runtime.cc", "-o", elf], check=True)
    check(elf, "--secret", "key", *QUICK).has("not-constant-time")


_GO = shutil.which("go", path=os.environ["PATH"] + ":/usr/local/go/bin")


@pytest.mark.skipif(not _GO, reason="no go")
def test_go_grows_its_stack_inside_the_entry_function(tmp_path):
    elf, source = tmp_path / "victim", shutil.copy(VICTIMS / "runtime.go", tmp_path)
    environment = os.environ | {"GOCACHE": str(tmp_path / "cache")}
    subprocess.run([_GO, "build", "-o", elf, source], check=True, env=environment)
    for entry, verdict in (("main.sum", "pass"), ("main.lookup", "not-constant-time")):
        seqct("check", elf, "--entry", entry, "--secret", "main.key", *QUICK).has(verdict)
