"""Reads users' files within the limits of docs/reference.md, and refuses what lies beyond."""

import os
from collections.abc import Sized
from pathlib import Path
from typing import Any

import msgpack

from seqct.harness.errors import UsageError

LARGEST_FILE = 512 << 20
_CHUNK = 1 << 20
# A byte of MessagePack can become a Python object of seventy.
_MOST_VALUES = 1 << 23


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


def unpack(data: bytes) -> Any:
    """Raises ValueError unless `data` is MessagePack of a bounded number of values."""
    values = 0

    def count(container: Sized) -> Sized:
        nonlocal values
        if (values := values + 1 + len(container)) > _MOST_VALUES:
            raise ValueError(f"it holds more than {_MOST_VALUES:,} values")
        return container

    return msgpack.unpackb(data, list_hook=count, object_hook=count, max_array_len=_MOST_VALUES)
