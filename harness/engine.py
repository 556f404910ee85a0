"""Calls into the C++ engine. A message is a dict with the fields of the C++ struct of its name."""

import functools
from collections.abc import Callable
from typing import Any

import msgpack

from seqct.harness import _engine
from seqct.harness.errors import UsageError

Message = dict[str, Any]


def _call(function: Callable[[bytes], bytes], arguments: tuple[object, ...]) -> Any:
    try:
        return msgpack.unpackb(function(msgpack.packb(arguments)))
    except ValueError as error:
        raise UsageError(str(error)) from None


def call(name: str, *arguments: object) -> Any:
    """Calls a function of engine.cc."""
    return _call(getattr(_engine, name), arguments)


@functools.lru_cache(maxsize=8)
def _tester(settings: bytes) -> _engine.Tester:
    return _engine.Tester(settings)


def test(name: str, settings: Message, *arguments: object) -> Any:
    """Calls a method of this process's Tester for `settings`."""
    return _call(getattr(_tester(msgpack.packb(settings)), name), arguments)


@functools.cache
def catalogue() -> Message:
    """The designs and observers that exist, and the default core."""
    result: Message = call("catalogue")
    return result


def design_names(backend: str = "embedded") -> list[str]:
    designs = catalogue()["designs"]
    return [each["name"] for each in designs if backend == "embedded" or each["runs_on_gem5"]]
