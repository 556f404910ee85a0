"""CPU time and memory of a command, with all that it starts."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    wall_seconds: float
    megabytes: float  # The peak of its largest process.
    output: str

    @property
    def result(self) -> Any:
        return json.loads(self.output)


def measure(*command: object) -> Usage:
    # gem5 and AFL++'s targets outlive their parents for a moment. Adopting them counts their time.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    start, seconds, kilobytes = time.monotonic(), 0.0, 0
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        arguments = list(map(str, command))
        subprocess.Popen(arguments, cwd=folder, stdout=output, stderr=subprocess.DEVNULL)
        while True:
            try:
                usage = os.wait4(-1, 0)[2]
            except ChildProcessError:
                break
            seconds += usage.ru_utime + usage.ru_stime
            kilobytes = max(kilobytes, usage.ru_maxrss)
        output.seek(0)
        return Usage(seconds, time.monotonic() - start, kilobytes / 1024, output.read())


def seqct(*arguments: object) -> Usage:
    return measure(sys.executable, "-m", "seqct", *arguments, "--json")
