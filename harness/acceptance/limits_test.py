"""The limits in docs/reference.md. None of these files may be read, or unpacked, to its end."""

import gzip
import json
import os
import resource
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import seqct
from seqct.harness.acceptance.user import build

KEY = {"entry": "lookup", "secret": "key"}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def elf():
    return build("timing", "lookup", "-static")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    out = tmp_path_factory.mktemp("stored")
    seqct.fuzz(design="baseline", suite="v1", cases=640, out=out, jobs=1)
    return out


@pytest.fixture
def finding(stored):
    return Path(shutil.copytree(next(stored.glob("findings/*")), "finding"))


def refused(cause):
    return pytest.raises(seqct.UsageError, match=cause)


def harden(source):
    return seqct.harden("fence", source, output="out.s")


READERS = {
    "victim": lambda path: seqct.check(path, **KEY),
    "target.toml": seqct.check,
    "policy.toml": seqct.signoff,
    "in.s": harden,
    "in.o": seqct.verify,
    "case.asm": lambda path: seqct.fuzz(test_case=[path]),
    "config.yaml": lambda path: seqct.fuzz(config=path),
    "results.json": lambda path: seqct.report("."),
    "finding.json": seqct.replay,
}


@pytest.mark.parametrize("name", READERS)
def test_a_huge_file_is_refused_by_its_size(name):
    with Path(name).open("wb") as sparse:
        sparse.truncate(1 << 36)
    with refused("larger than the limit"):
        READERS[name](name)


def test_a_pipe_is_read_up_to_the_limit():
    with refused("limit of 32 MiB"):
        harden("/dev/zero")
    with subprocess.Popen(["echo", "ret"], stdout=subprocess.PIPE) as echo:
        assert harden(f"/dev/fd/{echo.stdout.fileno()}").replaced_returns == 1


LAUGHS = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("target.toml", "a." * 100_000 + "a = 1", "nested too deeply"),
        ("target.toml", "a = " + "[" * 100_000, "nested too deeply"),
        ("target.toml", "a = " + "1" * 100_000, "not valid TOML"),
        ("policy.toml", 'targets = ["a\\u0000.toml"]', "not a file name"),
        ("policy.toml", "cases = true", "cases"),
        ("policy.toml", '[[waivers]]\nsource = "STL"\nreason = "x"\nexpires = 2030-01-01', " stl,"),
        ("config.yaml", LAUGHS, "levels or aliases"),
        ("config.yaml", "a: " + "[" * 60_000, "levels or aliases"),
        ("config.yaml", "program_size: 2001-13-01", "month"),
        ("config.yaml", "model_max_nesting: -1", "cannot honour"),
        ("in.s", ".fill 1 << 40, 1, 0x90", "did not assemble|rror"),
        ("in.s", ".text\n.fill 17 << 20, 1, 0x90", "16 MiB of code"),
        ("in.s", "nop;" * 1_000_001, "1,000,000 lines"),
        ("in.s", '"\\' * 200_000, "in.s:1"),
        ("in.s", "# A comment\rret\r", "CR"),
        ("in.s", "ret\n".encode("utf-16").decode("latin-1"), "UTF-8"),
        ("case.asm", ".section .data.main\n.fill 40000", "32 KiB of code"),
        ("case.asm", "nop\n.section .data.main\nnop", "one section"),
        ("results.json", "[" * 100_000, "damaged"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_small_file_that_asks_for_too_much_is_refused(name, text, cause):
    Path(name).write_bytes(text.encode("latin-1"))
    with refused(cause):
        READERS[name](name)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-4] + struct.pack("<I", 2 << 30), "more than 1 GiB"),
        (lambda data: data[:-4] + struct.pack("<I", 10), "does not end"),
        (lambda data: data[:200] + bytes(8) + data[208:], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: gzip.compress(b"\x99" + (b"\xdd\0\x10\0\0" + bytes(1 << 20)) * 9), "values"),
    ],
)
def test_a_case_is_unpacked_no_further_than_its_limits(finding, damage, cause):
    path = finding / "case.msgpack.gz"
    path.write_bytes(damage(path.read_bytes()))
    with refused(cause):
        seqct.replay(finding)


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [("finding", "id", "../elsewhere"), ("options", "out", "elsewhere"), ("options", "seed", "1")],
)
def test_a_finding_cannot_choose_where_to_write(finding, part, key, value):
    record = json.loads((finding / "finding.json").read_text())
    record[part][key] = value
    (finding / "finding.json").write_text(json.dumps(record))
    with refused("damaged"):
        seqct.minimize(finding)


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [("state", "next_program", ""), ("state", "next_program", -1), ("result", "verdict", "fine")],
)
def test_damaged_results_are_not_resumed_or_replaced(stored, part, key, value):
    results = json.loads((stored / "results.json").read_text())
    results[part][key] = value
    Path("results.json").write_text(text := json.dumps(results))
    with refused("damaged"):
        seqct.fuzz(design="baseline", suite="v1", out=".", resume=True)
    assert Path("results.json").read_text() == text


def with_bss(elf, size):
    data = bytearray(elf.read_bytes())
    headers = range(64, 64 + 56 * data[56], 56)
    last = [at for at in headers if data[at : at + 4] == b"\1\0\0\0"][-1]
    struct.pack_into("<Q", data, last + 40, size)
    Path("victim").write_bytes(data)
    return "victim"


def test_memory_that_is_never_touched_is_neither_copied_nor_stored(elf):
    result = seqct.check(with_bss(elf, 3 << 30), **KEY, cases=8)
    assert Path(result.findings[0].path, "case.msgpack.gz").stat().st_size < 1 << 20
    with refused("beyond 4 GiB"):
        seqct.check(with_bss(elf, 5 << 30), **KEY)


def run_within(kind, limit, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "seqct", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        preexec_fn=lambda: resource.setrlimit(kind, (limit, limit)),
        capture_output=True,
        text=True,
    )


def test_running_out_of_memory_is_inconclusive(elf):
    arguments = "check", with_bss(elf, 3 << 30), "--secret=key"
    done = run_within(resource.RLIMIT_AS, 2 << 30, *arguments)
    assert (done.returncode, done.stderr) == (3, "seqct: out of memory\n")


def test_a_full_disk_leaves_earlier_results_whole(stored):
    before = (Path(shutil.copytree(stored, "out")) / "results.json").read_bytes()
    arguments = "fuzz", "--design=baseline", "--suite=v1", "--out=out", "--resume", "--cases=192"
    done = run_within(resource.RLIMIT_FSIZE, 4096, *arguments)
    assert done.returncode == 2 and "cannot write" in done.stderr
    assert Path("out/results.json").read_bytes() == before
    assert not list(Path("out").rglob("*.partial"))


@pytest.mark.parametrize("out", ["file", "file/out", "x" * 300, "/proc/seqct"], ids=lambda x: x[:9])
def test_an_unusable_output_folder_is_named(finding, out):
    Path("file").touch()
    for verb in (seqct.fuzz, lambda out: seqct.minimize(finding, out=out)):
        with refused("cannot write"):
            verb(out=out)
