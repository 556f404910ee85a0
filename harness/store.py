"""A results folder (see docs/formats.md). Every file appears whole or not at all."""

import dataclasses
import gzip
import json
import os
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgpack

from seqct.harness.engine import Message
from seqct.harness.errors import UsageError
from seqct.harness.evidence import evidence_of
from seqct.harness.options import StrPath, read_file
from seqct.harness.results import Finding
from seqct.harness.summary import to_json
from seqct.harness.symbols import Sandbox, Symbols

FORMAT = 1
RESULTS = "results.json"
_FINDING = "finding.json"
_CASE = "case.msgpack.gz"
_OWN_NAMES = ("findings", "problems", "index.html")


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever a damaged file causes into one message."""
    try:
        yield
    except UsageError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, OSError, zlib.error) as error:
        raise UsageError(f"{path} is damaged: {error!r}") from None


def _read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        data: dict[str, Any] = json.loads(read_file(path))
        if data["format"] > FORMAT:
            raise UsageError(f"{path} has format {data['format']}: it needs a newer seqct")
    return data


def read_results(folder: StrPath) -> dict[str, Any]:
    return _read_json(Path(folder, RESULTS))


def read_record(folder: Path) -> dict[str, Any]:
    """A finding's options, description and evidence."""
    return _read_json(folder / _FINDING)


def read_finding(path: StrPath) -> tuple[Path, Message, Finding, Message]:
    """Its folder, the options that it was found with, the finding, and the engine's record."""
    folder = Path(path).parent if Path(path).name in (_FINDING, _CASE) else Path(path)
    data = read_record(folder)
    with reading(folder):
        case = msgpack.unpackb(gzip.decompress(read_file(folder / _CASE)))
        return folder, data["options"], Finding.from_json(data["finding"]), case


def write_finding(
    folder: Path, finding: Finding, options: Message, case: Message, evidence: Message
) -> Finding:
    """Stores `finding` with what it takes to replay it, and returns it with its path."""
    finding = dataclasses.replace(finding, path=str(folder))
    write_atomically(folder / _CASE, gzip.compress(msgpack.packb(case), 1, mtime=0))
    record = {"format": FORMAT, "options": options, "finding": finding, "evidence": evidence}
    write_atomically(folder / _FINDING, to_json(record).encode())
    return finding


class Store:
    """The folder of one request. It refuses to replace the results of another."""

    def __init__(self, out: StrPath | None, verb: str, request: Message) -> None:
        self.folder = Path(out) if out is not None else _fresh_folder(verb)
        self._header = {"format": FORMAT, "verb": verb, "request": json.loads(to_json(request))}
        self.previous: dict[str, Any] | None = None
        if (self.folder / RESULTS).exists():
            self.previous = read_results(self.folder)
            if any(self.previous.get(key) != self._header[key] for key in ("verb", "request")):
                raise UsageError(f"{self.folder} holds other results: choose another --out")
        elif taken := [name for name in _OWN_NAMES if (self.folder / name).exists()]:
            raise UsageError(f"{self.folder} already has {taken[0]}: choose another --out")
        else:
            self.save(None)

    def save(self, result: object, **more: object) -> None:
        contents = self._header | {"result": result} | more
        write_atomically(self.folder / RESULTS, to_json(contents).encode())

    def add(self, finding: Finding, options: Message, case: Message, symbols: Symbols) -> Finding:
        evidence = evidence_of(case, symbols)
        return write_finding(self._folder_of(finding), finding, options, case, evidence)

    def rehome(self, finding: Finding) -> Finding:
        """A stored finding with its path of today: the folder may have moved."""
        return dataclasses.replace(finding, path=str(self._folder_of(finding)))

    def _folder_of(self, finding: Finding) -> Path:
        kind = "problems" if finding.verdict == "inconclusive" else "findings"
        return self.folder / kind / finding.id

    def add_generated(self, root_cause: str, case: Message, options: Message) -> Finding:
        """The identifier names the root cause, so it is the same in every campaign."""
        identity = (*(options[key] for key in ("design", "contract", "fault")), root_cause)
        finding = Finding.of(case["cause"], identity, Sandbox().locate)
        return self.add(finding, options, case, Sandbox())


def _fresh_folder(verb: str) -> Path:
    parent = Path("seqct-out")
    try:
        parent.mkdir(exist_ok=True)
        prefix = time.strftime(f"{verb}-%Y%m%d-%H%M%S-")
        return parent / Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).name
    except OSError as error:
        raise UsageError(f"cannot write to {parent}: {error.strerror}; give --out") from None
