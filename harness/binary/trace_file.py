"""The file that holds a binary's traces, alone or as a section of the binary (docs/traces.md)."""

import hashlib
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import msgpack
import pydantic
from typing_extensions import TypedDict

from seqct.harness.binary.elf import Elf
from seqct.harness.binary.process import Process
from seqct.harness.options import require_one_of
from seqct.harness.support.documents import Document
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import read_file, unpack

FORMAT = 1
SECTION = ".cassandra"
_HEADER = struct.Struct("<8sI32s")
_MAGIC = b"SEQCTTRC"
_ELF_HEADER_SIZE = 64


def identity_of(process: Process) -> str:
    """A hash of all that is loaded. Adding the section, or stripping symbols, leaves it alone."""
    digest = hashlib.sha256()
    for module in process.modules:
        for index, segment in enumerate(module.elf.segments):
            skipped = _ELF_HEADER_SIZE if index == 0 and segment.data.startswith(b"\x7fELF") else 0
            digest.update(
                struct.pack("<2Q", segment.address, segment.size) + segment.data[skipped:]
            )
    return digest.hexdigest()


class Mode(TypedDict):
    values: dict[str, int]  # By symbol.
    # As stored: the engine's `stored_ranges` and `stored_traces` open them.
    crypto: object
    traces: object


class TraceFile(Document):
    binary: str  # See identity_of.
    entry: str
    patterns: list[str]  # Those that chose the crypto functions.
    cpu: str = "x86-64"
    modes: dict[str, Mode] = pydantic.Field(min_length=1)

    def encode(self) -> bytes:
        payload = msgpack.packb(vars(self))
        return _HEADER.pack(_MAGIC, FORMAT, hashlib.sha256(payload).digest()) + payload

    @classmethod
    def decode(cls, data: bytes, source: object) -> "TraceFile":
        if len(data) < _HEADER.size or not data.startswith(_MAGIC):
            raise UsageError(f"{source} is not a seqct trace file")
        _, version, checksum = _HEADER.unpack_from(data)
        if version != FORMAT:
            raise UsageError(f"{source} has trace format {version}, and this seqct reads {FORMAT}")
        if hashlib.sha256(payload := data[_HEADER.size :]).digest() != checksum:
            raise UsageError(f"the traces in {source} are damaged")
        try:
            values = unpack(payload)
        except ValueError as error:
            raise UsageError(f"the traces in {source} are damaged: {error}") from None
        return cls.from_values(values, f"the traces in {source} are damaged")

    @classmethod
    def find(cls, path: Path | None, process: Process, entry: str, cpu: str) -> "TraceFile | None":
        """The traces in `path`, or else those embedded in the binary, if it has any."""
        elf = process.main.elf
        data = read_file(path) if path else elf.section(SECTION)
        if data is None:
            return None
        source = path or elf.path
        traces = cls.decode(data, source)
        if traces.cpu == cpu and traces.binary != identity_of(process):
            raise UsageError(f"the traces in {source} belong to another binary than {elf.path}")
        if traces.entry != entry:
            raise UsageError(f"the traces in {source} start at '{traces.entry}', not '{entry}'")
        return traces

    def mode(self, name: str | None) -> Mode:
        if name is None and len(self.modes) > 1:
            raise UsageError(
                f"the traces have several modes: give --mode {' or '.join(self.modes)}"
            )
        name = name or next(iter(self.modes))
        require_one_of(name, tuple(self.modes), "mode")
        return self.modes[name]

    def embedded_in(self, elf: Elf) -> bytes:
        if not shutil.which("objcopy"):
            raise UsageError("objcopy is needed to embed traces: install binutils")
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "traces").write_bytes(self.encode())
            Path(scratch, "binary").write_bytes(elf.data)
            edit = "--update-section" if elf.section(SECTION) is not None else "--add-section"
            done = subprocess.run(
                ["objcopy", edit, f"{SECTION}=traces", "binary"],
                cwd=scratch,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
            if done.returncode:
                raise UsageError(f"cannot embed traces in {elf.path}: {done.stderr.strip()}")
            return Path(scratch, "binary").read_bytes()
