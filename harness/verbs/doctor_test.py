import shutil
from dataclasses import replace

import pytest

from seqct.harness.afl import driver
from seqct.harness.host.environments import YOSYS
from seqct.harness.host.libraries import libraries
from seqct.harness.verbs.doctor import doctor


@pytest.fixture(autouse=True)
def bare(tmp_path, monkeypatch):
    monkeypatch.setenv("SEQCT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GEM5_ROOT", str(tmp_path / "gem5"))


def parts():
    return {each.name: each for each in doctor().parts}


def failing(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("#!/bin/sh\necho cannot open libfoo.so >&2; exit 127\n")
    path.chmod(0o755)


def test_the_prerequisites_work_and_nothing_is_installed_to_find_that_out(tmp_path):
    found = parts()
    assert all(found[name].present for name in ("gcc", "as", "objcopy"))
    assert [found[name].state for name in ("gem5", "revizor")] == ["missing", "not yet"]
    assert found["afl++"].present == bool(libraries()["afl"].version)
    assert not (tmp_path / "cache").exists()


def test_a_tool_that_is_there_and_does_not_run_is_broken(tmp_path, monkeypatch):
    (tmp_path / "as").symlink_to(shutil.which("as"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(driver, "FUZZER", tmp_path / "afl-fuzz")
    monkeypatch.setitem(libraries(), "afl", replace(libraries()["afl"], version="4"))
    for path in (tmp_path / "gcc", driver.FUZZER, YOSYS.folder / "bin/yosys"):
        failing(path)
    (YOSYS.folder / ".installed").touch()
    found = parts()
    for name in ("gcc", "afl++", "yosys"):
        assert (found[name].state, found[name].present) == ("broken", False)
        assert "libfoo.so" in found[name].detail
    assert (found["as"].state, found["objcopy"].state) == ("ok", "missing")


def test_a_missing_library_is_shown_with_its_package(monkeypatch):
    nettle = replace(libraries()["nettle"], version="", remedy="install nettle-dev")
    monkeypatch.setitem(libraries(), "nettle", nettle)
    (line,) = (each for each in doctor().lines() if each.startswith("nettle"))
    assert "missing" in line and "install nettle-dev" in line
