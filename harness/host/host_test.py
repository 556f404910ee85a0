import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from seqct.harness.host import libraries
from seqct.harness.host.environments import CondaEnvironment
from seqct.harness.support.errors import UsageError

WORKLOADS = Path(libraries.__file__).parents[2] / "workloads"


def test_the_versions_are_those_of_this_host():
    versions = libraries.versions()
    assert versions["g++"] == subprocess.getoutput("g++ -dumpfullversion")
    assert f"glibc {versions['glibc']}" == subprocess.getoutput("getconf GNU_LIBC_VERSION")
    assert re.fullmatch(r"(4\.\d|sha256:)\S* \(.+\)", versions["Zydis"])
    assert {"AFL++", "BearSSL", "OpenSSL", "libsodium"} <= versions.keys()


def test_a_missing_library_turns_off_its_own_workloads_alone(monkeypatch, tmp_path):
    listed = libraries.libraries()
    monkeypatch.setitem(listed, "bearssl", replace(listed["bearssl"], version="0.6"))
    monkeypatch.setitem(listed, "nettle", replace(listed["nettle"], version="", remedy="install X"))
    with pytest.raises(libraries.MissingLibrary, match=r"nettle/aes is off.*Nettle: install X"):
        libraries.require_for(WORKLOADS / "nettle/aes.toml")
    libraries.require_for(WORKLOADS / "bearssl/des.toml")
    libraries.require_for(tmp_path / "workloads/nettle/aes.toml")
    assert libraries.versions()["Nettle"] == "missing"


@pytest.fixture
def installer(monkeypatch, tmp_path):
    """Writes a stand-in for micromamba, whose script has the new folder as $prefix."""
    monkeypatch.setenv("SEQCT_CACHE", str(tmp_path / "a cache"))
    monkeypatch.setenv("PATH", str(tmp_path))

    def write(script):
        path = tmp_path / "micromamba"
        path.write_text(f'#!/bin/bash\nPATH=/usr/bin:/bin\nprefix="${{@: -2:1}}"\n{script}\n')
        path.chmod(0o755)

    return write


def test_a_tool_is_installed_once_and_a_failed_attempt_leaves_nothing_behind(installer):
    tool = CondaEnvironment("Tool", ("tool=1",))
    with pytest.raises(UsageError, match="put micromamba"):
        tool.install()
    installer('mkdir "$prefix"; touch "$prefix/half"; echo no network; exit 1')
    with pytest.raises(UsageError, match="could not install Tool: see") as error:
        tool.install()
    assert Path(str(error.value).partition("see ")[2]).read_text() == "no network\n"
    installer('mkdir -p "$prefix/bin"; echo "${@: -1}" > "$prefix/bin/tool"')
    assert tool.program("tool").read_text() == "tool=1\n"
    assert not (tool.folder / "half").exists()
    installer("exit 1")
    assert tool.program("tool").exists()
    assert not CondaEnvironment("Tool", ("tool=2",)).is_installed()
