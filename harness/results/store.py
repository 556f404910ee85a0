"""A results folder (see docs/formats.md). Every file appears whole or not at all."""

import dataclasses
import gzip
import json
import re
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, get_args

import msgpack

import seqct
from seqct.harness import engine
from seqct.harness.options import StrPath
from seqct.harness.results.evidence import evidence_of
from seqct.harness.results.result import Finding, Verdict
from seqct.harness.results.symbols import Sandbox, Symbols
from seqct.harness.results.upgrade import from_format_1
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import in_words, read_file, reading, unpack, write_atomically
from seqct.harness.support.summary import Json, to_json

FORMAT = 2
RESULTS = "results.json"
_FINDING = "finding.json"
_CASE = "case.msgpack.gz"
_OWN_NAMES = ("findings", "problems", "control", "index.html")
# What `report` makes of the results.
_RENDERED = ("index.html", "results.sarif", "junit.xml", "summary.md", "tables/runs.csv")
_USERS_MAPS = ("generator", "modes", "core")
# One of our workloads stays the same target when seqct is installed somewhere else.
_INSTALLATION = re.compile(r"^/.*(?=/seqct/workloads/)")
_STALE = "stale: a later run into this folder has begun, and has not finished"
_DEFAULT_PARENT = Path("seqct-out")
_LARGEST_JSON = 256 << 20
_LARGEST_CASE = 1 << 30
_GZIP = 16 + zlib.MAX_WBITS


def require_writable(folder: StrPath | None) -> None:
    """Finds out before the work is done. None stands for a fresh folder."""
    path = Path(_DEFAULT_PARENT if folder is None else folder)
    try:
        nearest = next((p for p in (path, *path.parents) if p.exists() or p.is_symlink()), path)
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UsageError(f"cannot write to {path}: {error.strerror}; give another --out") from None


def _read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        data: dict[str, Any] = json.loads(read_file(path, _LARGEST_JSON))
        if data["format"] > FORMAT:
            raise UsageError(f"{path} has format {data['format']}: it needs a newer seqct")
        if data["format"] == 1:
            data = from_format_1(data)
    return data


def _read_case(path: Path) -> engine.Finding:
    packed = read_file(path, _LARGEST_CASE)
    # A gzip file ends with its size. If that is a lie, unpacking stops there all the same.
    if (size := int.from_bytes(packed[-4:], "little")) > _LARGEST_CASE:
        raise UsageError(f"{path} is damaged, or holds more than {in_words(_LARGEST_CASE)}")
    with reading(path):
        stream = zlib.decompressobj(_GZIP)
        data = stream.decompress(packed, size + 1)
        if not stream.eof:
            raise EOFError("it does not end where it says")
        stored = unpack(data)
    try:
        return engine.stored_finding(stored)
    except UsageError as error:
        raise UsageError(f"cannot open {path}: {error}") from None


def read_results(folder: StrPath) -> dict[str, Any]:
    data = _read_json(path := Path(folder, RESULTS))
    with reading(path):
        # It becomes an exit status.
        if data["result"] is not None and data["result"]["verdict"] not in get_args(Verdict):
            raise ValueError("the verdict is unknown")
    return data


def read_record(folder: Path) -> dict[str, Any]:
    """A finding's options, description and evidence."""
    return _read_json(folder / _FINDING)


def read_finding(path: StrPath) -> tuple[Path, Json, Finding, engine.Finding]:
    """Its folder, the options that it was found with, the finding, and the engine's record."""
    folder = Path(path).parent if Path(path).name in (_FINDING, _CASE) else Path(path)
    data = read_record(folder)
    with reading(folder):
        finding = Finding.from_json(data["finding"])
        # It becomes part of file names.
        if not finding.id.isalnum():
            raise ValueError(f"{finding.id!r} is not an identifier")
        return folder, data["options"], finding, _read_case(folder / _CASE)


def write_finding(
    folder: Path, finding: Finding, options: Json, case: engine.Finding, evidence: Json
) -> Finding:
    """Stores `finding` with what it takes to replay it, and returns it with its path."""
    finding = dataclasses.replace(finding, path=str(folder))
    write_atomically(folder / _CASE, gzip.compress(msgpack.packb(case), 1, mtime=0))
    record = {"format": FORMAT, "options": options, "finding": finding, "evidence": evidence}
    write_atomically(folder / _FINDING, to_json(record).encode())
    return finding


class Store:
    """The folder of one request. It refuses to replace the results of another."""

    def __init__(self, out: StrPath | None, verb: str, request: Json) -> None:
        """Marks an earlier run's verdict as stale. A campaign does that itself, if it runs."""
        require_writable(out)
        self.folder = Path(out) if out is not None else _fresh_folder(verb)
        self._header = {"format": FORMAT, "verb": verb, "request": json.loads(to_json(request))}
        self.previous: dict[str, Any] | None = None
        if (self.folder / RESULTS).exists():
            self.previous = read_results(self.folder)
            stored = {key: self.previous.get(key) for key in ("verb", "request")}
            if not _is_same_request(stored, self._header):
                raise UsageError(f"{self.folder} holds other results: choose another --out")
            if "state" not in self.previous:
                self.mark_stale()
        elif taken := [name for name in _OWN_NAMES if (self.folder / name).exists()]:
            raise UsageError(f"{self.folder} already has {taken[0]}: choose another --out")
        else:
            self.save(None)

    @classmethod
    @contextmanager
    def opened(cls, out: StrPath | None, verb: str, request: Json) -> Iterator["Store"]:
        """Opens it before the input is read. Input that is refused leaves no new folder behind."""
        existed = out is not None and Path(out).exists()
        store = cls(out, verb, request)
        try:
            yield store
        except UsageError:
            if store.previous is None:
                with suppress(OSError):
                    (store.folder / RESULTS).unlink()
                    if not existed:
                        store.folder.rmdir()
            raise

    def mark_stale(self) -> None:
        """So that an old pass does not outlive a run that fails or is killed."""
        parts = sorted(path.parent for path in self.folder.glob(f"parts/*/{RESULTS}"))
        rendered = []
        for folder in (self.folder, *parts):
            contents = read_results(folder)
            if result := contents["result"]:
                reasons = [_STALE, *(each for each in result["reasons"] if each != _STALE)]
                result = _without_passes(result) | {"verdict": "inconclusive", "reasons": reasons}
                write_atomically(
                    folder / RESULTS, to_json(contents | {"result": result, "stale": True}).encode()
                )
            if files := [path for pattern in _RENDERED for path in folder.glob(pattern)]:
                rendered += [folder] if result else []
                for path in files:
                    path.unlink()
        for folder in rendered:
            seqct.report(folder)

    def save(self, result: object, **more: object) -> None:
        contents = self._header | {"result": result} | more
        write_atomically(self.folder / RESULTS, to_json(contents).encode())

    def add(
        self,
        finding: Finding,
        options: Json,
        case: engine.Finding,
        symbols: Symbols,
        whole: engine.Finding | None = None,
        folder: str | None = None,
    ) -> Finding:
        """If `case` has only an excerpt of its program, `whole` has all, for the evidence."""
        path = self.folder / folder / finding.id if folder else self._folder_of(finding)
        return write_finding(path, finding, options, case, evidence_of(whole or case, symbols))

    def rehome(self, finding: Finding) -> Finding:
        """A stored finding with its path of today: the folder may have moved."""
        return dataclasses.replace(finding, path=str(self._folder_of(finding)))

    def _folder_of(self, finding: Finding) -> Path:
        kind = "problems" if finding.verdict == "inconclusive" else "findings"
        return self.folder / kind / finding.id

    def add_generated(self, root_cause: str, case: engine.Finding, options: Json) -> Finding:
        """The identifier names the root cause, so it is the same in every campaign."""
        identity = (*(options[key] for key in ("design", "contract", "fault")), root_cause)
        finding = Finding.of(case["cause"], identity, Sandbox().locate)
        finding = dataclasses.replace(finding, cpu=case["program"]["cpu"])
        return self.add(finding, options, case, Sandbox())


def _is_same_request(stored: object, request: object) -> bool:
    """A release may add options or drop some, so only the keys that both have count.

    Users choose the keys of a few maps, and those are compared whole.
    """
    if isinstance(stored, dict) and isinstance(request, dict):
        if any(key in stored and stored[key] != request.get(key) for key in _USERS_MAPS):
            return False
        return all(
            _is_same_request(stored[key], request[key]) for key in stored.keys() & request.keys()
        )
    if isinstance(stored, list) and isinstance(request, list):
        return len(stored) == len(request) and all(map(_is_same_request, stored, request))
    if isinstance(stored, str) and isinstance(request, str):
        return _INSTALLATION.sub("", stored) == _INSTALLATION.sub("", request)
    return stored == request


def _without_passes(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_passes(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: "inconclusive" if (key, each) == ("verdict", "pass") else _without_passes(each)
        for key, each in value.items()
        if key != "answers"
    }


def _fresh_folder(verb: str) -> Path:
    _DEFAULT_PARENT.mkdir(exist_ok=True)
    prefix = time.strftime(f"{verb}-%Y%m%d-%H%M%S-")
    return _DEFAULT_PARENT / Path(tempfile.mkdtemp(prefix=prefix, dir=_DEFAULT_PARENT)).name
