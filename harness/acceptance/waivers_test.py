"""Waivers cover what they were written for, and results never claim more than is known."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import seqct

UNTIL = 'reason = "reviewed"\nexpires = 2999-01-01\n'
FORMATS = "index.html", "results.sarif", "junit.xml", "summary.md", "tables/findings.csv"
VICTIM = """
unsigned char key[32];
const char other_key[] = "NOTHING-TO-DO-WITH-IT";
volatile unsigned char table[16384], sink;
volatile unsigned long flag;
static inline void look_up(int at) { sink = table[key[at] * 64]; }
__attribute__((noipa)) void cipher(void) {
  sink = table[key[0] * 64];
  look_up(1);
  // More.
}
__attribute__((noipa)) void gadget(void) {
  unsigned byte = *(volatile unsigned char *)&key[20];
  if (flag) sink = table[byte * 64];
}
__attribute__((noipa)) void both(void) { cipher(); gadget(); }
__attribute__((noipa)) void rare(void) { if (*(volatile unsigned *)key == 0x1badcafe) sink = 1; }
int main(void) { both(); rare(); sink = other_key[sink & 7]; }
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(*flags, more="", source=VICTIM):
    Path("victim.c").write_text(source.replace("// More.", more))
    subprocess.run(["gcc", "-O2", "-static", *flags, "victim.c", "-o", "victim"], check=True)


def check(entry, *waivers, **options):
    text = f'elf = "victim"\nentry = "{entry}"\nsecret = "key"\ncrypto = "cipher"\n'
    text = text if entry == "both" else text.replace('crypto = "cipher"\n', "")
    Path("target.toml").write_text(
        text + "".join(f"[[waivers]]\n{each}\n{UNTIL}" for each in waivers)
    )
    return seqct.check("target.toml", cases=24, **options)


def ids(result):
    return [f'id = "{each.id}"' for each in result.findings + result.problems]


@pytest.mark.parametrize("debug", [("-g",), ()])
@pytest.mark.parametrize(
    "more", ["sink = table[key[2] * 64];", "sink = table[key[0] * 64];", "look_up(1);"]
)
def test_a_waiver_by_id_outlasts_a_recompilation_and_covers_no_new_leak(debug, more):
    build(*debug)
    waivers = ids(check("cipher"))
    build(*debug, "-O1", source="\n\nint padding[99] = {1};" + VICTIM, more="sink = 3;")
    result = check("cipher", *waivers)
    assert result.verdict == "pass" and len(result.waived) == len(waivers)
    build(*debug, more=more)
    assert check("cipher", *waivers).verdict == "not-constant-time"


def test_a_waived_look_up_does_not_hide_a_gadget_beside_it():
    build("-g")
    result = check("both", 'function = "cipher"')
    assert result.verdict == "violation" and {each.function for each in result.findings} == {
        "gadget"
    }
    assert seqct.replay(result.findings[0].path).verdict == "violation"
    assert check("both", *ids(check("both"))).verdict == "pass"


def test_a_site_that_only_taint_reaches_can_be_waived():
    build("-g")
    assert (result := check("rare")).verdict == "inconclusive"
    assert check("rare", *ids(result)).verdict == "pass"


@pytest.mark.parametrize("debug", [("-g",), ()])
def test_every_site_is_in_every_format(debug):
    build(*debug, more="sink = table[key[2] * 64];")
    result = check("cipher", out="out")
    sites = [site.address for each in result.findings for site in each.sites]
    assert len(sites) == 3
    for text in ("\n".join(result.lines()), *(Path("out", name).read_text() for name in FORMATS)):
        assert all(site in text for site in sites)


def test_a_finding_names_what_it_was_inlined_into_and_its_callers():
    build("-g")
    chains = [[caller.function for caller in each.callers] for each in check("both").findings]
    assert ["cipher", "both"] in chains


def test_a_finding_keeps_only_what_its_runs_touched():
    build("-g")
    for finding in check("both").findings:
        case = gzip.decompress(Path(finding.path, "case.msgpack.gz").read_bytes())
        assert b"NOTHING" not in case and len(case) < 20_000
        assert seqct.replay(finding.path).verdict == finding.verdict


def test_a_replay_that_needs_more_says_so():
    build(
        "-g",
        source=VICTIM.replace(
            "cipher(); gadget();",
            "sink = key[0] / (flag + 3); if (flag) sink = other_key[sink & 7];",
        ),
    )
    (finding,) = check("both", software_only=True).findings
    result = seqct.replay(finding.path, contract="ct+div-cond")
    assert any("did not keep" in each.detail for each in result.problems)


def test_an_old_pass_does_not_outlive_a_run_that_fails():
    build("-g")
    waivers = ids(check("cipher"))
    assert check("cipher", *waivers, out="out").verdict == "pass"
    Path("victim").write_text("not a program")
    with pytest.raises(seqct.UsageError):
        check("cipher", *waivers, out="out")
    assert seqct.report("out").verdict == "inconclusive" and len(seqct.load("out")) == len(waivers)
    for name in FORMATS[:-1]:
        assert "stale" in Path("out", name).read_text()
    build("-g", "-O1")
    assert check("cipher", *waivers, out="out").verdict == "pass"
    assert "stale" not in Path("out/results.json").read_text()


def test_another_request_leaves_a_folder_untouched():
    build()
    check("cipher", out="out")
    before = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    with pytest.raises(seqct.UsageError, match="other results"):
        check("rare", out="out")
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.parametrize("redirection", [">&- 2>&-", ">/dev/full 2>&1", "2>&1 | true"])
def test_lost_output_changes_neither_the_result_nor_the_status(redirection):
    build()
    check = "check victim --entry cipher --secret key --cases 8 --out out"
    command = f'set -o pipefail; "$0" -m seqct {check} {redirection}'
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run(["bash", "-c", command, sys.executable], env=environment).returncode == 1
    assert (
        json.loads(Path("out/results.json").read_text())["result"]["verdict"] == "not-constant-time"
    )
