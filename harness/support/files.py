"""Reads and writes users' files. Whatever goes wrong becomes a UsageError that names the file."""

import json
import os
from collections.abc import Iterator, Sized
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgpack

from seqct.harness.support.errors import UsageError

LARGEST_FILE = 512 << 20
_CHUNK = 1 << 20
# A byte of MessagePack can become a Python object of seventy.
_MOST_VALUES = 1 << 23
_T = TypeVar("_T")


def in_words(size: int) -> str:
    unit = min((size.bit_length() - 1) // 10, 3)
    return f"{size >> 10 * unit} {('bytes', 'KiB', 'MiB', 'GiB')[unit]}"


def read_file(path: Path, largest: int = LARGEST_FILE) -> bytes:
    """`path` may be a pipe, whose size shows only as it is read."""
    chunks: list[bytes] = []
    try:
        with path.open("rb") as file:
            size = stated = os.fstat(file.fileno()).st_size
            while size <= largest and (chunk := file.read(_CHUNK if chunks else stated + 1)):
                chunks.append(chunk)
                size = sum(map(len, chunks))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise UsageError(f"cannot read {str(path)!r}: it is not a file name") from None
    if size > largest:
        raise UsageError(f"{path} is larger than the limit of {in_words(largest)}")
    return b"".join(chunks)


def write_atomically(path: Path, data: bytes, permissions: int | None = None) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if permissions:
            partial.chmod(permissions)
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever a damaged file causes, which can be an error of any type, into one message."""
    try:
        yield
    except (UsageError, MemoryError):
        raise
    except Exception as error:
        raise UsageError(f"{path} is damaged: {type(error).__name__}: {error}") from None


def typed(kind: type[_T], stored: object) -> _T:
    """A dataclass, say, from its JSON. Raises ValueError where a value has another type."""
    import pydantic  # It takes long to import.

    try:
        return pydantic.TypeAdapter(kind).validate_json(json.dumps(stored), strict=True)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def unpack(data: bytes) -> Any:
    """Raises ValueError unless `data` is MessagePack of a bounded number of values."""
    values = 0

    def count(container: Sized) -> Sized:
        nonlocal values
        if (values := values + 1 + len(container)) > _MOST_VALUES:
            raise ValueError(f"it holds more than {_MOST_VALUES:,} values")
        return container

    return msgpack.unpackb(data, list_hook=count, object_hook=count, max_array_len=_MOST_VALUES)
