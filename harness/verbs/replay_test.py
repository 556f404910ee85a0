"""`--core`, and what `replay` shows of a finding."""

import json
from pathlib import Path

import pytest

import seqct
from seqct.harness.backends import gem5
from seqct.harness.options import Options
from seqct.harness.suites.gadgets import FOLDER

needs_gem5 = pytest.mark.skipif(bool(gem5.unavailable()), reason=str(gem5.unavailable()))
BACKENDS = ["embedded", pytest.param("gem5", marks=needs_gem5)]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mshr_finding(**options):
    given = {"entry": "gadget", "secret": "secret", "design": "baseline", "observer": "time"}
    return seqct.check(FOLDER / "interference/mshr.elf", cases=6, **given | options).findings[0]


def test_a_core_has_one_spelling_however_it_is_given():
    Path("core.toml").write_bytes(b"\xef\xbb\xbfmshrs = 8\r\n[l1d]\r\nassociativity = 2\r\n")
    expected = {"l1d.associativity": 2, "mshrs": 2, "straight_line": True}
    assert Options(core=["core.toml", "mshrs = 02", "straight_line=true"]).core == expected
    assert (
        Options(core={"mshrs": 2, "l1d": {"associativity": 2}, "straight_line": True}).core
        == expected
    )
    settings = Options(core="mshrs=16").settings()
    assert settings["small_core"]["mshrs"] == 16 and settings["small_core"]["rob_entries"] == 48


@pytest.mark.parametrize(
    ("core", "message"),
    [
        ("mshr=2", "unknown parameter .* mshrs"),
        ("mshrs", "KEY=VALUE"),
        ("mshrs=0", "1 to 4096"),
        ("mshrs=-1", "1 to 4096"),
        ("mshrs=4294967298", "1 to 4096"),
        ({"mshrs": 2.5}, "1 to 4096"),
        ({"mshrs": True}, "1 to 4096"),
        ("prefetcher=magic", "next-line"),
        ("l1d.associativity=3", "power of two"),
        ("btu.associativity=5", "multiple of its ways"),
        ("false_dependencies=true", "unknown parameter"),
        ("missing.toml", "missing.toml"),
    ],
)
def test_a_core_that_cannot_be_built_is_refused(core, message):
    with pytest.raises(seqct.UsageError, match=message):
        Options(core=core)


@pytest.mark.parametrize("end", [0, -1])
def test_every_parameter_works_at_each_end_of_its_range(end):
    core = {}
    for each in seqct.doctor().core:
        words = each["allowed"].removeprefix("a power of two from ").split()
        core[each["name"]] = words[end]
    if end:
        core |= {name: 1 << 16 for name in core if name.endswith(".bytes")}
    result = seqct.fuzz(core=core, cases=640)
    assert result.findings == result.problems == []


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_finding_replays_with_its_core_unless_another_is_given(backend):
    finding = mshr_finding(backend=backend, core="mshrs=8")
    assert (finding.source, finding.resource) == ("pht", "mshr")
    again = seqct.replay(finding.path, core="width=6")
    assert again.core == {"mshrs": 8, "width": 6} and again.findings[0].delayed == finding.delayed
    assert seqct.replay(finding.path, core="mshrs=64").verdict == "pass"


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_two_runs_are_shown_side_by_side_and_logged_for_konata(backend):
    result = seqct.replay(mshr_finding(backend=backend).path, diff=True, pipeline="run.log")
    assert result.diff.cycles[0] != result.diff.cycles[1]
    parted = next(row for row in result.diff.rows if row.first != row.second)
    assert "*" in parted.first and "mov eax" in parted.first
    assert result.pipelines == ["run.log", "run-2.log"]
    for path in result.pipelines:
        header, _, *commands = (line.split("\t") for line in Path(path).read_text().splitlines())
        assert header == ["Kanata", "0004"]
        alive, flushed = set(), []
        for command, number, *rest in commands:
            assert int(number) > 0 if command == "C" else (number in alive) == (command != "I")
            alive ^= {number} if command in "IR" else set()
            flushed += [rest[1] == "1"] if command == "R" else []
        assert not alive and flushed.count(True) > 30 and flushed.count(False) > 40


def test_a_finding_never_runs_a_script_by_itself():
    record = Path(mshr_finding().path, "finding.json")
    stored = json.loads(record.read_text())
    stored["options"] |= {"design": "theirs.py", "backend": "gem5"}
    record.write_text(json.dumps(stored))
    Path("theirs.py").write_text("open('ran', 'w')")
    for verb in (seqct.replay, seqct.minimize):
        with pytest.raises(seqct.UsageError, match="--design SCRIPT"):
            verb(record)
    assert not Path("ran").exists()
