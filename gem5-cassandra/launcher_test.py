import subprocess
import sys
from pathlib import Path

import pytest

from seqct.harness.backends import gem5
from seqct.harness.cost.timing import WORKLOADS


@pytest.mark.skipif(bool(gem5.unavailable()), reason=str(gem5.unavailable()))
@pytest.mark.parametrize("design", ["baseline", "cassandra+stl"])
def test_the_stand_alone_model_runs_a_whole_binary(design, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    elf = WORKLOADS / "bearssl/sha256.elf"
    arguments = ["--design", design, "--entry", "workload", "--out", "m5out", elf]
    done = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("launcher.py"), *arguments],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "248d6a61d20638b8" in done.stdout
    lines = (
        line.split() for line in Path("m5out/stats.txt").read_text().splitlines() if ".btu." in line
    )
    stats = {name.rpartition(".")[2]: int(value) for name, value, *_ in lines}
    assert stats["replayedWrongly"] == 0
    assert (stats["hits"] > 0) == (design != "baseline")
