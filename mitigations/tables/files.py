"""The C file that is read, and the one that is written."""

import codecs
import os
import tempfile
from pathlib import Path

from seqct.harness.options import StrPath
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import read_file
from seqct.mitigations.tables.compiler import Compiler
from seqct.mitigations.tables.syntax import crashes_clang

MAPPING_TEST = Path(__file__).with_name("mapped.h")
_LARGEST_SOURCE = 16 << 20


def read_source(compiler: Compiler) -> bytes:
    """Without a byte-order mark, which could not stay at the start."""
    text = read_file(compiler.path, _LARGEST_SOURCE).removeprefix(codecs.BOM_UTF8)
    if crashes_clang(compiler, text):
        raise nested_too_deeply(compiler.path)
    return text


def nested_too_deeply(path: Path) -> UsageError:
    return UsageError(f"{path} has an expression or a statement that is nested too deeply")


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
