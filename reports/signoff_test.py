import csv
import datetime
import json
import os
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

import seqct
from seqct.harness.backends import gem5
from seqct.harness.host.libraries import libraries

QUICK = """cases = 4000
workloads = []
attacks = false
software_defences = false
required_detection = 0
"""
HOSTILE = "=SUM(A1)<img src=x onerror=alert(1)>&{0}"
TABLE_LOOKUP = f"""
unsigned char key[16], table[256], out;
__attribute__((noipa)) void lookup(void) __asm__("\\"{HOSTILE}\\"");
void lookup(void) {{ out = table[key[0]]; }}
int main(void) {{ lookup(); }}
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def without_gem5(monkeypatch, tmp_path):
    monkeypatch.setenv("GEM5_ROOT", str(tmp_path))


def sign(more="", **options):
    Path("policy.toml").write_text(QUICK + more)
    return seqct.signoff("policy.toml", **options)


def first_screen(result):
    return Path(result.out, "index.html").read_text().partition("<nav>")[0]


def build_victim():
    Path("<b>.c").write_text(TABLE_LOOKUP)
    subprocess.run(["gcc", "-O2", "-g", "-static", "<b>.c", "-o", "victim"], check=True)
    return '[[targets]]\nelf = "victim"\nsecret = "key"\n'


def test_the_built_in_policy_passes_on_cassandra(without_gem5):
    result = seqct.signoff(out="out")
    assert (result.verdict, result.reasons, result.findings) == ("pass", [], [])
    verdicts = {each.name: each.check.verdict for each in result.targets}
    assert verdicts.pop("bearssl/aes_big") == "not-constant-time"
    assert list(verdicts.values()) == ["pass"] * 4
    cycles = {(row.workload, row.design): row.cycles for row in result.performance}
    assert all(cycles[name, "cassandra+stl"] < cycles[name, "stall"] for name in verdicts)
    assert all(row.output_is_right for row in result.performance)
    assert all(each.check.replayed_share >= 0.95 for each in result.targets if not each.is_control)
    assert all(each.holds for each in result.software_defences)
    assert "did not run" in first_screen(result)
    assert json.loads(Path("out/results.sarif").read_text())["runs"][0]["results"] == []
    assert not ElementTree.parse("out/junit.xml").findall(".//failure")


@pytest.mark.parametrize(
    "options", [{"design": "baseline"}, {"design": "cassandra-ungated"}, {"fault": "no-guard"}]
)
def test_a_leaky_design_fails_with_the_reason_on_the_first_screen(without_gem5, options):
    result = sign(**options)
    assert result.verdict == "violation"
    header = first_screen(result).partition("</header>")[0]
    assert "leak" in result.reasons[0] and "shows a secret through" in header
    assert ElementTree.parse(Path(result.out, "junit.xml")).find(".//failure") is not None


def test_a_root_cause_leads_the_report_with_its_minimised_program_and_both_runs(without_gem5):
    result = sign('suites = ["v4"]', design="cassandra")
    assert len(result.findings) > 1
    leading = first_screen(result)
    assert leading.count('class="cause"') == 1 and "overtakes an older store" in leading
    assert "Minimised program" in leading and "The two runs part in cycle" in leading
    assert "v4/stale_index" in leading
    page = Path(result.out, "index.html").read_text()
    control = page.partition("baseline (control)")[2].partition("</tr>")[0]
    assert 'class="control"' in control and "violation" not in control
    (line,) = (each for each in result.lines() if each.startswith("gadgets cassandra"))
    assert "leak: v4" in line and "as expected" not in line


def test_a_missing_required_backend_is_inconclusive(without_gem5):
    result = sign('required_backends = ["gem5"]')
    assert result.verdict == "inconclusive" and "requires gem5" in result.reasons[0]


def test_a_control_that_passes_is_inconclusive(without_gem5):
    target = build_victim().replace('"key"', '"out"') + 'expected_verdict = "not-constant-time"\n'
    assert sign(target).verdict == "inconclusive"


@pytest.mark.skipif(bool(gem5.unavailable()), reason=str(gem5.unavailable()))
def test_gem5_confirms_findings_when_it_is_there():
    result = sign('gem5_cases = 640\nsuites = ["v1"]', design="baseline")
    assert any(result.confirmed_on_gem5.values()) and result.gem5.startswith("confirmed")
    assert {each.backend for each in result.gadgets} == {"embedded", "gem5"}


@pytest.mark.parametrize(("days", "verdict"), [(0, "pass"), (-1, "violation")])
def test_a_waiver_holds_until_it_expires(without_gem5, days, verdict):
    expires = datetime.date.today() + datetime.timedelta(days)
    waiver = f'[[waivers]]\nsource = "stl"\nreason = "SSBD is set"\nexpires = {expires}\n'
    assert sign(waiver, design="cassandra").verdict == verdict


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('desings = ["stall"]', "did you mean 'designs'"),
        ('designs = ["stal"]', "stal"),
        ('[[targets]]\nelf = "a"\nsecrets = "k"', "did you mean 'secret'"),
        ('[[waivers]]\nsource = "stl"\nreason = "x"', "expires"),
        ('[[waivers]]\nreason = "x"\nexpires = 2099-01-01', "needs an id"),
    ],
)
def test_a_bad_policy_names_the_cause(text, message):
    with pytest.raises(seqct.UsageError, match=message):
        sign(text)


def test_users_text_stays_text(without_gem5):
    result = sign(build_victim(), out="out")
    assert [each.function for each in result.findings] == [HOSTILE]

    class Tags(HTMLParser):
        def handle_starttag(self, tag, _attributes):
            assert tag != "img"

    Tags().feed(Path("out/index.html").read_text())
    assert "<img" not in Path("out/summary.md").read_text()
    assert HOSTILE in ElementTree.parse("out/junit.xml").find(".//failure").get("message")
    with Path("out/tables/findings.csv").open() as file:
        assert next(csv.DictReader(file))["function"] == "'" + HOSTILE
    (found,) = json.loads(Path("out/results.sarif").read_text())["runs"][0]["results"]
    assert found["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].endswith(
        "%3Cb%3E.c"
    )
    assert found["partialFingerprints"]["seqctFinding/v1"] == result.findings[0].id


def test_against_lists_new_fixed_and_unchanged_findings():
    old = {
        each.id
        for each in seqct.fuzz(design="baseline", suite="v1,v4", cases=4000, out="old").findings
    }
    new = {
        each.id
        for each in seqct.fuzz(design="baseline", suite="v1,v2", cases=4000, out="new").findings
    }
    shutil.move("new", "moved")
    changes = seqct.report("moved", against="old")
    assert (set(changes.new), set(changes.fixed), set(changes.unchanged)) == (
        new - old,
        old - new,
        new & old,
    )
    assert changes.new and changes.fixed and changes.unchanged
    assert "Where the hardware traces part" in Path("moved/index.html").read_text()


def test_a_report_lists_each_of_ten_thousand_findings():
    finding = seqct.fuzz(design="baseline", cases=640, out="out").findings[0]
    stored = json.loads(Path("out/results.json").read_text())
    stored["result"]["findings"] = [
        stored["result"]["findings"][0] | {"id": f"id{n}x"} for n in range(10_000)
    ]
    Path("out/results.json").write_text(json.dumps(stored))
    seqct.report("out")
    page = Path("out/index.html").read_text()
    assert "id9999x" in page and str(replace(finding, id=""))[:20] in page
    assert len(page) < 10 << 20


def test_evaluate_plots_each_study():
    result = seqct.evaluate(
        workload=["bearssl/aes_ct"], study=["designs", "btu-size", "context-switches"]
    )
    relative = {row.series: row.relative for row in result.results}
    assert relative["baseline"] == 1 < relative["stall"]
    assert relative["1 entries"] > relative["16 entries"]
    assert Path(result.out, "index.html").read_text().count("Cycles relative to baseline:") == 3


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_opens_and_prints_in_chromium(without_gem5, tmp_path):
    page = Path(sign(design="baseline").out, "index.html").absolute().as_uri()
    browser = [
        "chromium",
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    browser += ["--no-first-run", f"--user-data-dir={tmp_path}/profile"] + ["--no-sandbox"] * (
        os.geteuid() == 0
    )
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    shown = subprocess.run(
        [*browser, "--dump-dom", page], capture_output=True, text=True, env=environment
    ).stdout
    assert "<h1>violation</h1>" in shown and "Timeline of the transient window" in shown
    subprocess.run(
        [*browser, "--print-to-pdf=report.pdf", page], capture_output=True, env=environment
    )
    assert Path("report.pdf").read_bytes().startswith(b"%PDF")


def test_a_missing_library_withholds_the_pass_and_the_rest_runs(without_gem5, monkeypatch):
    lacking = replace(libraries()["bearssl"], version="", remedy="install libbearssl-dev")
    monkeypatch.setitem(libraries(), "bearssl", lacking)
    policy = QUICK.replace("[]", '["bearssl/des", "openssl/sha256"]\nsuites = ["redirect"]')
    Path("policy.toml").write_text(policy.replace("attacks = false", ""))
    result = seqct.signoff("policy.toml", jobs=1)
    assert result.verdict == "inconclusive"
    assert all("libbearssl-dev" in reason for reason in result.reasons), result.reasons
    assert any("bearssl/des" in reason for reason in result.reasons)
    assert any("redirect-btb" in reason for reason in result.reasons)
    assert [(each.name, each.check.verdict) for each in result.targets] == [
        ("openssl/sha256", "pass")
    ]
    versions = result.provenance["versions"]
    assert versions["BearSSL"] == "missing" and versions["OpenSSL"].startswith("3.")
