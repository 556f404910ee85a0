"""Assembles users' text. A few directives can ask for any amount of time, memory or disk."""

import codecs
import os
import re
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import LARGEST_FILE, in_words, read_file

_LARGEST_SOURCE = 32 << 20
_MOST_STATEMENTS = 1_000_000


def read_assembly(path: Path) -> str:
    """As Latin-1, so that any bytes survive."""
    data = read_file(path, _LARGEST_SOURCE)
    if b"\0" in data[:8]:  # As in an object file, or UTF-16.
        raise UsageError(f"{path} is not assembly text in UTF-8: compile with -S, or save it again")
    if b"\r" in data.rstrip() and b"\n" not in data:
        raise UsageError(f"{path} ends its lines with CR, which assemblers ignore: use LF or CRLF")
    if data.count(b"\n") + data.count(b";") > _MOST_STATEMENTS:
        raise UsageError(f"{path} has more than {_MOST_STATEMENTS:,} lines and statements")
    return data.removeprefix(codecs.BOM_UTF8).decode("latin-1")


def assemble(path: Path, source: str, assemblers: Iterable[Sequence[str]]) -> bytes:
    """The object file from the first of `assemblers` that accepts `source`, the text of `path`."""
    limits = {
        resource.RLIMIT_CPU: 3 + (len(source) >> 19),
        resource.RLIMIT_AS: (1 << 30) + 64 * len(source),
        resource.RLIMIT_FSIZE: LARGEST_FILE,
        resource.RLIMIT_CORE: 0,
    }
    errors = []
    with tempfile.TemporaryDirectory() as folder:
        output, log = Path(folder, "output.o"), Path(folder, "log")
        for command in (each for each in assemblers if shutil.which(each[0])):
            with log.open("wb") as file:
                status = subprocess.run(
                    [*command, "-I", path.parent, "-o", output, "-"],
                    input=source.encode("latin-1"),
                    stdout=subprocess.DEVNULL,
                    stderr=file,
                    env=os.environ | {"LC_ALL": "C"},
                    preexec_fn=lambda: _restrict(limits),
                ).returncode
            if not status:
                return output.read_bytes()
            if error := re.search(r"(?im)^.*error:.*", log.read_text("utf-8", "replace")):
                errors.append(re.sub(r"\{standard input\}|<stdin>", lambda _: str(path), error[0]))
                continue
            seconds, memory, disk, _ = limits.values()
            allowed = f"{seconds} s, {in_words(memory)} of memory and {in_words(disk)} of output"
            errors.append(f"{command[0]} did not assemble {path} within {allowed}")
            break
    raise UsageError(errors[0] if errors else "an assembler is needed: install binutils")


def _restrict(limits: dict[int, int]) -> None:
    for kind, limit in limits.items():
        present, _ = resource.getrlimit(kind)
        if present == resource.RLIM_INFINITY or limit < present:
            resource.setrlimit(kind, (limit, limit))
