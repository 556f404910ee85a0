import random
import socket
import subprocess

import pytest

from seqct.harness.acceptance.user import BACKENDS, build, check, seqct

KEY = ("--secret", "key")


@pytest.fixture(scope="module")
def elf():
    return build("timing", "lookup")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--secret", "kye"], "no symbol 'kye'"),
        (["--secret", "key:17"], "'key' has 16"),
        (["--secret", "key:0"], "at least one"),
        (["--secret", "key:all"], "not a number"),
        (["--secret", "lookup"], "is a function"),
        ([], "nothing is secret"),
        ([*KEY, "--public", "key:4"], "overlap"),
        ([*KEY, "--entry", "encrypt"], "no symbol 'encrypt'"),
        ([*KEY, "--entry", "key"], "not a function"),
        ([*KEY, "--entry", "branch"], "without calling 'branch'"),
        ([*KEY, "--crypto", "aes_*"], "'aes_*' matches no function"),
        ([*KEY, "--design", "casandra"], "casandra"),
        ([*KEY, "--contract", "ct-sec"], "sec"),
        ([*KEY, "--cases", "0"], "positive"),
        ([*KEY, "--mode", "short"], "needs traces"),
    ],
)
def test_a_bad_option_is_named(elf, arguments, cause):
    check(elf, *arguments).refuses(cause)


def test_a_missing_file_is_named(tmp_path):
    check(tmp_path / "absent", *KEY).refuses("absent: No such file")
    check(tmp_path, *KEY).refuses("not a regular file")


@pytest.mark.parametrize("verb", ["check", "trace"])
def test_an_unwritable_folder_is_named(verb, tmp_path):
    (tmp_path / "file").touch()
    arguments = build("stream", "one_block"), *KEY, "--entry", "one_block"
    seqct(verb, *arguments, "--out", tmp_path / "file/out").refuses("cannot write")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "not a whole, valid ELF"),
        (lambda data: b"#!/bin/sh\n" * 20, "not a whole, valid ELF"),
        (lambda data: data[:40], "not a whole, valid ELF"),
        (lambda data: data[:5000], "truncated"),
        (lambda data: data[:-100], "truncated"),
        (lambda data: data[:18] + b"\xb7\x00" + data[20:], "AArch64"),
    ],
)
def test_a_file_that_is_no_x86_executable_is_refused(elf, tmp_path, damage, cause):
    (tmp_path / elf.name).write_bytes(damage(elf.read_bytes()))
    check(tmp_path / elf.name, *KEY).refuses(cause)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["-s"], "stripped"), (["-c"], "not an executable"), (["-shared", "-fPIC"], "shared library")],
)
def test_other_products_of_the_compiler_are_refused(flags, cause):
    check(build("timing", "lookup", *flags), *KEY).refuses(cause)


def test_a_32_bit_executable_is_refused(tmp_path):
    command = ["gcc", "-m32", "-nostdlib", "-static", "-xassembler", "-", "-o", tmp_path / "old"]
    subprocess.run(command, input=b".globl _start\n_start: ret\n", check=True)
    check(tmp_path / "old", *KEY).refuses("32-bit")


def test_damaged_headers_give_no_traceback_and_no_pass(elf, tmp_path):
    original, choose = elf.read_bytes(), random.Random(1)
    headers = [*range(800), *range(len(original) - 2400, len(original))]
    for _ in range(40):
        data = bytearray(original)
        for offset in choose.sample(headers, 6):
            data[offset] = choose.randrange(256)
        (tmp_path / elf.name).write_bytes(data)
        answer = check(tmp_path / elf.name, *KEY, "--cases=8", "--max-instructions=1000000")
        assert "Traceback" not in answer.errors, answer.errors
        assert answer.status != 0


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("crash", "invalid memory access"),
        ("loop", "still running after 1000000 instructions"),
        ("give_up", "aborted"),
        ("spawn", "fork"),
        ("exhaust_heap", "out of simulated memory"),
        ("map_a_terabyte", "out of simulated memory"),
        ("split_memory", "out of simulated memory"),
        ("exhaust_stack", "invalid memory access"),
        ("use_amx", "tilerelease"),
    ],
)
def test_a_victim_that_does_not_finish_is_inconclusive(backend, entry, cause):
    answer = check(build("unruly", entry), *KEY, "--backend", backend, "--max-instructions=1000000")
    (problem,) = answer.has("inconclusive")["problems"]
    assert cause in problem["detail"]
    assert problem["address"].startswith("0x")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "entry",
    [
        "read_file",
        "write_file",
        "remove_file",
        "run_program",
        "write_file_late",
        "remove_file_late",
    ],
)
def test_a_victim_cannot_touch_the_host_s_files(backend, entry, tmp_path):
    file = tmp_path / "precious"
    file.write_text("intact")
    elf = build("unruly", entry, f'-DFILE_NAME="{file}"')
    check(elf, *KEY, "--backend", backend, "--cases=2").has("inconclusive")
    assert file.read_text() == "intact"


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_victim_cannot_reach_a_socket(backend, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A socket's name must be short.
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as server:
        server.bind("socket")
        server.listen()
        elf = build("unruly", "use_socket")
        check(elf, *KEY, "--backend", backend, "--cases=2").has("inconclusive")
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_victim_s_output_goes_nowhere(backend, capfd):
    check(build("unruly", "print"), *KEY, "--backend", backend, "--cases=2").has("pass")
    assert "from the victim" not in "".join(capfd.readouterr())


TARGET = 'elf = "clé victim"\nentry = "lookup"\nsecret = ["key"]\n'


@pytest.fixture
def check_file(elf, tmp_path):
    def check_file(data):
        (tmp_path / "clé victim").write_bytes(elf.read_bytes())
        (tmp_path / "target.toml").write_bytes(data)
        return seqct("check", tmp_path / "target.toml", "--cases=8")

    return check_file


def test_a_target_file_is_read_as_editors_save_it(check_file):
    text = TARGET.replace("\n", "\r\n").replace(" = ", "\t=\t")
    check_file(text.encode("utf-8-sig")).has("not-constant-time")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TARGET.encode("utf-16"), "not UTF-8"),
        (TARGET.replace("secret", "secrets").encode(), "did you mean 'secret'"),
        (TARGET.replace('"lookup"', "lookup").encode(), "line 2"),
        (TARGET.replace("clé victim", "a\\u0000").encode(), "elf"),
        (TARGET.encode() + b"max_instructions = true", "max_instructions"),
        (b"", "elf"),
    ],
)
def test_a_bad_target_file_is_explained(check_file, data, cause):
    check_file(data).refuses(cause)
