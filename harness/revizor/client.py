"""Runs Revizor, which needs another Unicorn than ours and so has its own environment."""

import functools
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from seqct.harness.host.environments import PythonEnvironment
from seqct.harness.support.errors import UsageError
from seqct.harness.support.summary import Json

_HERE = Path(__file__).parent
REVIZOR = PythonEnvironment("Revizor", tuple((_HERE / "requirements.txt").read_text().split()))
install = REVIZOR.install


@functools.cache
def _bridge(_process: int, settings: str) -> subprocess.Popen[str]:
    """Revizor's settings are global, so there is a bridge for each. It ends with its input."""
    command = [str(REVIZOR.program("python")), "-E", "-s", str(_HERE / "bridge/main.py"), settings]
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


def generate(seed: int, numbers: range, settings: Json) -> tuple[list[bytes], int]:
    """The code of the programs with these numbers, and how many others were skipped for them."""
    replies = [ask(settings, "generate", seed=f"{seed}/{number}") for number in numbers]
    return [bytes.fromhex(each["code"]) for each in replies], sum(
        each["skipped"] for each in replies
    )
