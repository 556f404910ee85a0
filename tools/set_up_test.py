"""Set-up on hosts that lack something. Each test makes its own host, which reaches no network."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from seqct.tools import libraries
from seqct.tools.libraries import Library

TOOLS = Path(__file__).parent
BASICS = ("bash", "cat", "cut", "dirname", "flock", "grep", "head", "mkdir", "readlink", "rm")
BASICS += ("sed", "sha256sum", "tail", "touch", "uname")


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The only folder on PATH."""
    folder = tmp_path / "programs"
    folder.mkdir()
    for name in BASICS:
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SEQCT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(tmp_path / "prefix"))
    monkeypatch.setattr(libraries, "_SYSTEM_PREFIXES", ())
    return folder


def set_up():
    command = ["bash", "-c", 'set -euo pipefail; source "$0"; set_up', TOOLS / "environment.sh"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    return [line for line in done.stderr.splitlines() if not line.startswith("seqct: installing")]


@pytest.mark.parametrize(
    ("version", "is_used"), [("24.0.0.1", True), ("24.1.0.2", True), ("25.0.0.0", False)]
)
def test_the_plug_in_is_built_for_each_supported_gem5(tmp_path, monkeypatch, version, is_used):
    script(tmp_path / "build/X86/gem5.opt", "")
    script(tmp_path / "src/base/version.cc", f'const char *gem5Version = "{version}";')
    monkeypatch.setenv("GEM5_ROOT", str(tmp_path))
    command = ["bash", "-c", 'source "$0"; echo "$SEQCT_GEM5"', TOOLS / "environment.sh"]
    assert ("gem5.opt" in subprocess.check_output(command, text=True)) == is_used


def equip(programs, gcc="14"):
    for name in ("gcc", "g++"):
        script(programs / name, f"echo {gcc}")
    script(programs / "python3", f"echo {programs}")
    (programs / "Python.h").touch()
    script(programs / "micromamba", "echo solving; echo no route to the channel >&2; exit 1")


def test_a_bare_host_is_told_all_that_it_lacks_in_one_line(programs, tmp_path):
    (line,) = set_up()
    assert all(name in line for name in ("g++", "python3-dev", "micromamba"))
    assert not (tmp_path / "cache").exists()


def test_an_old_compiler_is_named_alone(programs):
    equip(programs, gcc="11.4.0")
    assert set_up() == ["seqct: install g++ 12 or later (package g++)"]


def test_missing_headers_are_named_alone(programs):
    equip(programs)
    (programs / "Python.h").unlink()
    assert set_up() == ["seqct: install Python's headers (package python3-dev)"]


def test_a_failed_download_is_one_line_with_its_cause(programs):
    equip(programs)
    (line,) = set_up()
    assert "no route to the channel" in line and "solving" not in line


def gather(tmp_path, **listed):
    lacking = libraries.gather(listed, tmp_path / "sysroot", "micromamba")
    return lacking, json.loads((tmp_path / "sysroot/libraries.json").read_text())


def install(tmp_path, *names):
    for name in names:
        script(tmp_path / "prefix" / name, "")


@pytest.mark.parametrize("folder", ["lib", "lib64", "lib/x86_64-linux-gnu"])
@pytest.mark.parametrize("version", ["4.0", "4.1"])
def test_a_host_without_apt_lends_its_own_zydis(programs, tmp_path, folder, version):
    install(tmp_path, "include/Zydis/Zydis.h", f"{folder}/libZydis.so.{version}")
    lacking, record = gather(tmp_path, zydis=libraries.listed()["zydis"])
    assert not lacking and record["zydis"]["origin"] == str(tmp_path / "prefix")
    assert (tmp_path / f"sysroot/lib/libZydis.so.{version}").is_file()
    assert (tmp_path / "sysroot/include/Zydis/Zydis.h").is_file()


def test_another_series_of_zydis_is_refused_by_name(programs, tmp_path):
    install(tmp_path, "include/Zydis/Zydis.h", "lib/libZydis.so.3.2")
    (line,), _ = gather(tmp_path, zydis=libraries.listed()["zydis"])
    assert "install libzydis-dev" in line and "Zydis 4" in line


def test_an_optional_library_is_recorded_as_missing_until_it_is_installed(programs, tmp_path):
    listed = {name: libraries.listed()[name] for name in ("nettle", "bearssl")}
    install(tmp_path, "include/bearssl.h", "lib/libbearssl.a", "include/nettle/aes.h")
    lacking, record = gather(tmp_path, **listed)
    assert not lacking and "nettle-dev" in record["nettle"]["remedy"]
    assert not (tmp_path / "sysroot/include/nettle").exists()
    install(tmp_path, "lib/libnettle.a")
    _, again = gather(tmp_path, **listed)
    assert again["nettle"]["version"] and again["bearssl"] == record["bearssl"]


def test_a_program_that_does_not_run_counts_as_missing(programs, tmp_path):
    install(tmp_path, "lib/afl/afl-compiler-rt.o")
    script(tmp_path / "prefix/bin/afl-fuzz", "echo cannot open libpython >&2; exit 127")
    _, record = gather(tmp_path, afl=libraries.listed()["afl"])
    assert "afl++" in record["afl"]["remedy"]


def test_one_unavailable_conda_package_does_not_take_the_others(programs, tmp_path):
    refuse = 'case "$*" in *gone=1*) exit 1;; esac'
    fill = 'while [ "$1" != --prefix ]; do shift; done; mkdir -p "$2/lib"; touch "$2/lib/a.a"'
    script(programs / "micromamba", f"{refuse}; {fill}")
    kept, gone = (Library(n, needed_for=n, conda=[f"{n}=1"], lib=["a.a"]) for n in ("kept", "gone"))
    _, record = gather(tmp_path, kept=kept, gone=gone)
    assert record["kept"]["version"] == "1" and "version" not in record["gone"]


def test_a_crate_is_optional_on_a_host_without_cargo(programs, tmp_path):
    lacking, record = gather(tmp_path, pqclean=libraries.listed()["pqclean"])
    assert not lacking and "install cargo" in record["pqclean"]["remedy"]


def test_no_version_of_a_distribution_is_pinned():
    assert not [name for each in libraries.listed().values() for name in each.apt if "=" in name]
