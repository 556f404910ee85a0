"""Runs Revizor, which needs another Unicorn than ours and so has its own environment."""

import fcntl
import functools
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from seqct.harness.support.errors import UsageError
from seqct.harness.support.summary import Json

_HERE = Path(__file__).parent
_REQUIREMENTS = _HERE / "requirements.txt"


def environment() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "seqct")
    pins = hashlib.sha256(_REQUIREMENTS.read_bytes()).hexdigest()[:12]
    return Path(os.environ.get("SEQCT_CACHE") or default, f"revizor-{pins}")


def is_installed() -> bool:
    return (environment() / ".installed").exists()


def install() -> None:
    folder = environment()
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_installed():
            return
        print(f"seqct: installing Revizor in {folder}", file=sys.stderr)
        steps = [
            [sys.executable, "-m", "venv", str(folder)],
            [str(folder / "bin/pip"), "install", "--quiet", "-r", str(_REQUIREMENTS)],
        ]
        if any(subprocess.call(step, stdout=sys.stderr.fileno()) for step in steps):
            raise UsageError(f"could not install Revizor in {folder}")
        (folder / ".installed").touch()


@functools.cache
def _bridge(_process: int, settings: str) -> subprocess.Popen[str]:
    """Revizor's settings are global, so there is a bridge for each. It ends with its input."""
    install()
    command = [
        str(environment() / "bin/python"),
        "-E",
        "-s",
        str(_HERE / "bridge/main.py"),
        settings,
    ]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(settings: Json, name: str, **arguments: object) -> Any:
    """Calls a method of the bridge's Revizor."""
    bridge = _bridge(os.getpid(), json.dumps(settings))
    assert bridge.stdin and bridge.stdout
    print(json.dumps([name, arguments]), file=bridge.stdin, flush=True)
    reply = json.loads(bridge.stdout.readline() or '{"error": "it stopped"}')
    if "error" in reply:
        raise UsageError(f"Revizor: {reply['error']}")
    return reply["value"]


def generate(seed: int, numbers: range, settings: Json) -> list[bytes]:
    """The code of the programs with these numbers."""
    seeds = [f"{seed}/{number}" for number in numbers]
    return [bytes.fromhex(code) for code in ask(settings, "generate", seeds=seeds)]
