import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import seqct
from seqct.harness.host.libraries import libraries


def command(*arguments):
    return [sys.executable, "-m", "seqct", *map(str, arguments)]


def run(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


def essence(result):
    return result.counts, {each.id: (each.address, each.occurrences) for each in result.findings}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("seed", [11, 12])
def test_random_programs_leak_on_baseline_through_every_source(seed):
    result = seqct.fuzz(design="baseline", cases=20_000, seed=seed)
    assert result.verdict == "violation"
    assert {each.source for each in result.findings} == {"pht", "btb", "rsb", "stl"}
    assert result.counts["leaking_programs"] >= 0.3 * result.programs


def test_plain_cassandra_leaks_through_store_bypass_alone():
    findings = seqct.fuzz(design="cassandra", cases=60_000).findings
    assert {each.source for each in findings} == {"stl"}


def test_cassandra_without_the_gate_leaks_through_redirects():
    findings = seqct.fuzz(design="cassandra-ungated", cases=20_000).findings
    assert any(each.redirect and each.in_scope for each in findings)
    assert all(each.mispredicted.function == "generated_other" for each in findings)


@pytest.mark.parametrize(
    "design",
    ["cassandra+stl", "cassandra-strict", "stall", "spt", "prospect", "cassandra+prospect"],
)
def test_a_sound_design_passes_with_a_working_control(design):
    result = seqct.fuzz(design=design, cases=20_000, seed=5)
    assert (result.verdict, result.cases, result.problems) == ("pass", 20_000, [])
    assert result.effective_cases >= 16_000 and result.mean_instructions >= 60
    assert result.control["leaking_programs"] > 0
    assert result.replayed_share >= 0.7 if "cassandra" in design else result.replayed_share == 0


@pytest.mark.parametrize(("suite", "source"), [("v2", "btb"), ("rsb", "rsb"), ("v4", "stl")])
def test_a_suite_finds_its_own_source(suite, source):
    result = seqct.fuzz(design="baseline", suite=suite, cases=10_000)
    assert source in {each.source for each in result.findings}


def test_division_is_fuzzed_under_the_contract_that_allows_it():
    result = seqct.fuzz(contract="ct+div-seq", cases=10_000)
    assert result.verdict == "pass"


def test_a_control_that_finds_nothing_makes_the_campaign_inconclusive():
    # Baseline leaks nothing that a contract with mispredictions does not already show.
    result = seqct.fuzz(contract="ct-cond", suite="v1", observer="time", cases=2)
    assert result.verdict == "inconclusive"
    assert "control" in result.reasons[0]


def test_results_do_not_depend_on_jobs_or_interruptions():
    whole = seqct.fuzz(design="baseline", cases=12_800, jobs=1)
    assert essence(seqct.fuzz(design="baseline", cases=12_800, jobs=3)) == essence(whole)
    seqct.fuzz(design="baseline", cases=1_920, out="part")
    resumed = seqct.fuzz(design="baseline", cases=12_800, out="part", resume=True)
    assert resumed.resumed_cases == 1_920
    assert essence(resumed) == essence(whole)


@pytest.mark.parametrize("by", [signal.SIGINT, signal.SIGKILL])
def test_a_killed_campaign_keeps_its_findings_and_carries_on(by):
    arguments = "fuzz", "--design", "baseline", "--out", "out", "--jobs", 1
    process = subprocess.Popen(command(*arguments, "--cases", 10**9), stderr=subprocess.DEVNULL)
    results = Path("out/results.json")
    while not (results.exists() and json.loads(results.read_text())["result"]):
        time.sleep(0.02)
    process.send_signal(by)
    assert process.wait() == (130 if by == signal.SIGINT else -by)
    kept = seqct.load("out")
    assert len(kept) and all(seqct.replay(path).verdict == "violation" for path in kept["folder"])
    cases = json.loads(results.read_text())["result"]["cases"]
    resumed = json.loads(run(*arguments, "--resume", "--cases", cases + 640, "--json").stdout)
    assert (resumed["resumed_cases"], resumed["cases"]) == (cases, cases + 640)
    assert set(kept["id"]) <= {each["id"] for each in resumed["findings"]}


def test_a_full_disk_is_an_error_that_loses_nothing():
    before = seqct.fuzz(design="baseline", cases=640, out="out")

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    done = run(
        "fuzz",
        "--design",
        "baseline",
        "--out",
        "out",
        "--resume",
        "--cases",
        6400,
        preexec_fn=fill_disk,
    )
    assert done.returncode == 2 and "cannot write" in done.stderr
    assert set(seqct.load("out")["id"]) == {each.id for each in before.findings}


def test_other_results_are_never_overwritten():
    seqct.fuzz(cases=128, out="out")
    stored = Path("out/results.json").read_bytes()
    for other in ({"seed": 2, "cases": 128}, {"cases": 64}, {"design": "stall", "resume": True}):
        with pytest.raises(seqct.UsageError, match="--out"):
            seqct.fuzz(out="out", **other)
    assert Path("out/results.json").read_bytes() == stored


def test_a_worker_that_dies_costs_only_its_own_task():
    from seqct.harness.support.workers import run_in_order

    assert list(run_in_order(die_on_three, range(6), 2)) == [
        (n, None if n == 3 else n) for n in range(6)
    ]


def die_on_three(number):
    if number == 3:
        os.abort()
    return number


def test_a_finding_replays_on_its_design_and_not_on_a_defence():
    finding = seqct.fuzz(design="baseline", suite="v1", cases=2_000).findings[0]
    again = seqct.replay(finding.path)
    assert (again.verdict, again.findings[0].address) == ("violation", finding.address)
    assert seqct.replay(finding.path, design="cassandra+stl").verdict == "pass"


def test_minimised_findings_are_small_keep_their_cause_and_assemble():
    findings = seqct.fuzz(design="baseline", cases=10_000, seed=3).findings
    sizes = []
    for finding in findings:
        smaller = seqct.minimize(finding.path)
        (replayed,) = seqct.replay(smaller.findings[0].path).findings
        assert (replayed.source, replayed.redirect) == (finding.source, finding.redirect)
        assert smaller.differing_bytes <= 8
        package = Path(seqct.__file__).parent
        subprocess.run(
            ["gcc", "-nostdlib", "-static", f"-I{package}", smaller.assembly], check=True
        )
        sizes.append(smaller.instructions)
    assert sorted(sizes)[len(sizes) // 2] <= 12


@pytest.mark.parametrize("name", ["finding.json", "case.msgpack.gz"])
def test_a_damaged_finding_is_refused(name):
    path = Path(seqct.fuzz(design="baseline", cases=640).findings[0].path)
    (path / name).write_bytes((path / name).read_bytes()[:200])
    with pytest.raises(seqct.UsageError, match="damaged"):
        seqct.replay(path)


@pytest.mark.skipif(not libraries()["afl"].version, reason="built without AFL++")
def test_afl_finds_a_leak_and_leaves_no_process_behind():
    result = seqct.fuzz(engine="afl", design="cassandra-ungated", cases=20_000, jobs=1, out="out")
    assert any(each.redirect for each in result.findings) and result.coverage
    assert seqct.replay(result.findings[0].path).verdict == "violation"
    # In persistent mode one process runs many programs, and gives only some of them a control.
    assert result.control["programs"] < result.programs / 2
    assert "afl-fuzz" not in [each.name() for each in psutil.Process().children()]


def test_a_campaign_on_a_cluster_survives_a_killed_worker():
    def dask(*arguments):
        return subprocess.Popen(
            [sys.executable, "-m", *arguments, "--no-dashboard"], stderr=subprocess.DEVNULL
        )

    local = ["--host", "127.0.0.1", "--scheduler-file", "scheduler.json"]
    processes = [
        dask(
            "distributed.cli.dask_scheduler",
            "--port",
            "0",
            "--dashboard-address",
            "127.0.0.1:0",
            *local,
        )
    ]
    try:
        processes += [
            dask("distributed.cli.dask_worker", "--nthreads", "1", "--no-nanny", *local)
            for _ in range(2)
        ]
        while not (
            Path("scheduler.json").exists() and Path("scheduler.json").read_text().endswith("}")
        ):
            time.sleep(0.05)
        address = json.loads(Path("scheduler.json").read_text())["address"]
        arguments = "fuzz", "--design", "baseline", "--cases", 65_536, "--json"
        campaign = subprocess.Popen(
            command(*arguments, "--cluster", address, "--out", "out"), stdout=subprocess.PIPE
        )
        processes.append(campaign)
        while not Path("out/findings").exists():
            assert campaign.poll() is None
            time.sleep(0.02)
        processes[1].kill()
        result = json.loads(campaign.communicate(timeout=120)[0])
    finally:
        for process in processes:
            process.kill()
    assert result["counts"] == seqct.fuzz(design="baseline", cases=65_536).counts


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--design", "casandra"], "casandra"),
        (["--contract", "ct-sq"], "sq"),
        (["--suite", "v1,v3"], "v3"),
        (["--fault", "nothing"], "nothing"),
        (["--cases", "0"], "cases"),
        (["--seed", "-1"], "seed"),
        (["--resume"], "--out"),
        (["--btu-associativity", "3"], "BTU"),
        (["--out", "/proc/nowhere"], "cannot write"),
    ],
)
def test_bad_usage_names_its_cause(arguments, cause):
    done = run("fuzz", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and "Traceback" not in done.stderr


def test_taint_does_not_tell_what_an_access_at_a_secret_address_hit():
    assert seqct.fuzz(design="prospect", cases=50_000, seed=99).verdict == "pass"
