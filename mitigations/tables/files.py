"""The C file that is read, and the one that is written."""

import codecs
import os
import tempfile
from pathlib import Path

from seqct.harness.errors import UsageError
from seqct.harness.options import StrPath, read_file


def read_source(path: Path) -> bytes:
    """Without a byte-order mark, which could not stay at the start."""
    return read_file(path).removeprefix(codecs.BOM_UTF8)


def write_output(output: StrPath, data: bytes, source: StrPath) -> None:
    """Writes all of `data` or none of it, and never over `source`."""
    path = Path(output)
    try:
        if path.exists() and path.samefile(source):
            raise UsageError(f"the output {path} is the input: choose another name")
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A device or a pipe must not be replaced.
            return
        path = Path(os.path.realpath(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(data)
            draft.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}") from None
