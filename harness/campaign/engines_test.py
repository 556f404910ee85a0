"""What AFL++ and Dask would swallow. Each test has its own AFL++, or its own cluster."""

import signal
import time

import distributed
import psutil
import pytest

import seqct
from seqct.harness.afl import driver
from seqct.harness.host.libraries import libraries
from seqct.harness.options import Options
from seqct.harness.support.workers import run_in_order


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cluster():
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as started:
        yield started


@pytest.mark.skipif(not libraries()["afl"].version, reason="built without AFL++")
def test_a_target_that_dies_under_afl_is_reported_at_once(tmp_path):
    deadline = time.monotonic() + 120
    batches = driver.run(
        Options(jobs=1), {"first_program": 0}, None, lambda: time.monotonic() > deadline, tmp_path
    )
    next(batches)
    (fuzzer,) = (each for each in psutil.Process().children() if each.name() == "afl-fuzz")
    (fork_server,) = fuzzer.children()
    (target,) = fork_server.children()
    target.kill()
    assert any(outcome is None for _, outcome in batches) and time.monotonic() < deadline
    batches.close()


def test_a_worker_with_another_build_is_refused(cluster, monkeypatch):
    assert seqct.fuzz(cases=640, cluster=cluster.scheduler_address).cases == 640
    monkeypatch.setattr("seqct.harness.engine.transport.digest", lambda: "rebuilt")
    with pytest.raises(seqct.UsageError, match="another build"):
        seqct.fuzz(cases=640, cluster=cluster.scheduler_address)


def test_a_task_that_kills_every_worker_is_reported(cluster):
    cluster.scheduler.allowed_failures = 0
    tasks = [signal.SIGKILL]
    results = run_in_order(signal.raise_signal, tasks, 1, cluster.scheduler_address)
    assert list(results) == [(signal.SIGKILL, None)]


def test_losing_the_scheduler_is_one_clear_message(cluster):
    results = run_in_order(abs, range(100), 1, cluster.scheduler_address)
    next(results)
    cluster.close()
    with pytest.raises(seqct.UsageError, match="lost the Dask scheduler"):
        list(results)


def test_a_cluster_without_workers_says_so_and_ends_in_time(capsys):
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as empty:
        result = seqct.fuzz(time=0.5, cluster=empty.scheduler_address)
    assert (result.verdict, result.cases) == ("inconclusive", 0)
    assert "no worker" in result.reasons[0] and "no worker" in capsys.readouterr().err
