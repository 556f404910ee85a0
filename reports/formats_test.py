"""SARIF and JUnit, against what their readers require."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import seqct

LOOKUP = "unsigned char key[16], table[256], out;\nint main(void) { out = table[key[0]]; }\n"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GEM5_ROOT", str(tmp_path))


def scanned(folder):
    """The run, once it is known to have what GitHub's table of SARIF properties requires."""
    seqct.report(folder)
    (run,) = json.loads(Path(folder, "results.sarif").read_text())["runs"]
    rules = {each["id"]: each for each in run["tool"]["driver"]["rules"]}
    for result in run["results"]:
        rule = rules[result["ruleId"]]
        assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
        where = result["locations"][0]["physicalLocation"]
        assert where["artifactLocation"]["uri"] and where["region"]["startLine"] >= 1
        assert result["partialFingerprints"]["primaryLocationLineHash"]
    (invocation,) = run["invocations"]
    errors = [each for each in invocation["toolExecutionNotifications"] if each["level"] == "error"]
    assert invocation["executionSuccessful"] and not errors
    assert len(run["results"]) <= 25_000
    return run


def edit(folder, **changes):
    path = Path(folder, "results.json")
    stored = json.loads(path.read_text())
    stored["result"] |= {key: change(stored["result"][key]) for key, change in changes.items()}
    path.write_text(json.dumps(stored))


def test_findings_without_source_lines_are_accepted():
    findings = seqct.fuzz(design="baseline", cases=640, out="a b").findings
    results = scanned("a b")["results"]
    assert len(results) == len(findings) > 0
    uri = results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert uri == "a%20b/results.json"


def test_a_source_path_has_no_dots():
    Path("build").mkdir()
    Path("lookup.c").write_text(LOOKUP)
    source = Path("build/../lookup.c").absolute()
    subprocess.run(["gcc", "-O2", "-g", "-static", source, "-o", "victim"], check=True)
    seqct.check("victim", secret="key", out="out")
    (result,) = scanned("out")["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "lookup.c"},
        "region": {"startLine": 2},
    }


def test_a_failure_without_findings_is_not_a_clean_scan():
    result = seqct.gadgets(fault="gate-open-call", design="cassandra+stl", out="out")
    assert result.verdict == "violation"
    (found,) = scanned("out")["results"]
    assert found["level"] == "error" and "redirect/direct_call" in found["message"]["text"]


def test_an_inconclusive_run_is_accepted_and_is_not_a_clean_scan():
    assert seqct.fuzz(suite="v4", observer="l1i", cases=2, out="out").verdict == "inconclusive"
    (found,) = scanned("out")["results"]
    assert found["level"] == "warning" and "control" in found["message"]["text"]


def test_an_error_in_rendering_is_not_blamed_on_the_results(monkeypatch):
    seqct.fuzz(design="baseline", cases=640, out="out")
    monkeypatch.setattr("seqct.reports.render.junit", lambda _tables: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        seqct.report("out")


def test_results_that_cannot_be_rendered_are_called_damaged():
    seqct.fuzz(design="baseline", cases=640, out="out")
    edit("out", effective_cases=lambda _old: "many")
    with pytest.raises(seqct.UsageError, match=r"damaged.*effective_cases"):
        seqct.report("out")


def test_too_many_findings_are_cut_and_said_to_be():
    seqct.fuzz(design="baseline", cases=640, out="out")
    edit("out", findings=lambda old: [old[0] | {"id": str(n)} for n in range(25_001)])
    notification = scanned("out")["invocations"][0]["toolExecutionNotifications"][0]
    assert "25,001" in notification["message"]["text"]


def test_a_waiver_does_not_hide_a_doubt():
    Path("policy.toml").write_text(
        'cases = 60000\nsuites = ["v4"]\nworkloads = []\nattacks = false\n'
        "software_defences = false\nrequired_detection = 0\n"
        '[[waivers]]\nsource = "stl"\nreason = "SSBD is set"\nexpires = 9999-01-01\n'
    )
    assert seqct.signoff("policy.toml", design="cassandra", out="out").waived
    assert {each["level"] for each in scanned("out")["results"]} == {"note"}
    assert ElementTree.parse("out/junit.xml").getroot().get("errors") == "0"
    edit("out", campaigns=lambda old: [old[0] | {"doubts": ["the control found no leak"]}])
    seqct.report("out")
    root = ElementTree.parse("out/junit.xml").getroot()
    assert (root.get("failures"), root.get("errors")) == ("0", "1")
