"""Carries the generated calls to the C++ extension and back."""

import functools
import hashlib
from pathlib import Path
from typing import Any

import msgpack

from seqct.harness.engine import _engine
from seqct.harness.support.errors import UsageError


@functools.lru_cache(maxsize=8)
def _tester(settings: bytes) -> _engine.Tester:
    return _engine.Tester(settings)


def call(name: str, settings: object, arguments: list[object]) -> Any:
    """`settings` is None unless the call is a Tester's method."""
    try:
        tester = None if settings is None else _tester(msgpack.packb(settings))
        return msgpack.unpackb(_engine.call(name, tester, msgpack.packb(arguments)))
    except ValueError as error:
        raise UsageError(str(error)) from None


@functools.cache
def digest() -> str:
    """Cached, because a process keeps the engine that it has loaded when the file changes."""
    return hashlib.sha256(Path(_engine.__file__).read_bytes()).hexdigest()
