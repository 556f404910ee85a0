"""Where an address comes from in the source.

binutils' addr2line knows inlined frames, the manglings of C++ and Rust, and separate debug files.
"""

import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_SECONDS = 20
_ANSWER = re.compile(r"^0x([0-9a-f]+)\n((?:(?!0x[0-9a-f]+\n).*\n.*\n)*)", re.MULTILINE)
_FRAME = re.compile(r"(.*)\n(.*):(\d*).*\n")


class Frame(NamedTuple):
    function: str
    file: str | None
    line: int | None


class SourceLines:
    """Debug information that cannot be read costs a finding its line and nothing more."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._frames: dict[int, list[Frame]] = {}

    def at(self, address: int) -> list[Frame]:
        """The innermost inlined function comes first."""
        self.look_up([address])
        return self._frames[address]

    def look_up(self, addresses: Iterable[int]) -> None:
        """Many at once cost what one does."""
        if not (wanted := {each for each in addresses if each not in self._frames}):
            return
        self._frames |= {address: [] for address in wanted}
        try:
            output = subprocess.run(
                [
                    "addr2line",
                    "--addresses",
                    "--functions",
                    "--inlines",
                    "--demangle",
                    f"--exe={self._path}",
                ],
                input="".join(f"{address:#x}\n" for address in wanted),
                capture_output=True,
                errors="replace",
                timeout=_SECONDS,
                env=os.environ | {"LC_ALL": "C", "DEBUGINFOD_URLS": ""},
            ).stdout
        except (OSError, subprocess.TimeoutExpired):
            return
        for address, frames in _ANSWER.findall(output):
            self._frames[int(address, 16)] = [_frame(*each) for each in _FRAME.findall(frames)]


def _frame(function: str, file: str, line: str) -> Frame:
    if not int(line or 0):
        return Frame(function, None, None)
    # Code scanning finds a file by its path from the root of the checkout.
    path, here = Path(os.path.normpath(file)), Path.cwd()
    return Frame(
        function, str(path.relative_to(here) if path.is_relative_to(here) else path), int(line)
    )
