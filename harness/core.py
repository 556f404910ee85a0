"""`--core`: the parameters of the simulated core that a user has set."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from seqct.harness import engine
from seqct.harness.support.errors import UsageError

Value = int | bool | str
# KEY=VALUE, the path of a TOML file, or a mapping whose keys may be nested.
_Part = str | os.PathLike[str] | Mapping[str, object]
Given = _Part | Sequence[_Part]

_FLAGS = {"true": True, "false": False}


def parameters_in(given: Given) -> dict[str, Value]:
    """By dotted name, in one spelling, so that equal cores compare equal. A later one wins."""
    texts: dict[str, str] = {}
    for part in given if isinstance(given, list | tuple) else [given]:
        if isinstance(part, str) and "=" in part and not part.endswith(".toml"):
            name, _, text = part.partition("=")
            texts[name.strip()] = text.strip()
        elif isinstance(part, Mapping):
            texts |= _flatten(part)
        elif isinstance(part, os.PathLike) or (isinstance(part, str) and part.endswith(".toml")):
            # pydantic takes longer to import than some verbs take to run.
            from seqct.harness.support.documents import read_toml

            texts |= _flatten(read_toml(Path(part)))
        else:
            raise UsageError(f"--core takes KEY=VALUE or a .toml file, not {part!r}")
    if not texts:
        return {}
    core = engine.with_core_parameters(engine.catalogue()["core"], texts)
    values = {each["name"]: each["value"] for each in engine.core_parameters(core)}
    return {name: _typed(values[name]) for name in sorted(texts)}


def cores_with(parameters: Mapping[str, Value]) -> engine.Settings:
    """The core, and the small one that a campaign also tries, where the user's values stay."""
    texts, catalogue = dict(_flatten(parameters)), engine.catalogue()
    core = engine.with_core_parameters(catalogue["core"], texts)
    try:
        return {
            "core": core,
            "small_core": engine.with_core_parameters(catalogue["small_core"], texts),
        }
    except UsageError:  # They leave no room to shrink, such as more ways than it has entries.
        return {"core": core, "small_core": core}


def small_core() -> dict[str, Value]:
    """The parameters in which it differs from the default."""
    usual, small = (engine.core_parameters(engine.catalogue()[k]) for k in ("core", "small_core"))
    return {b["name"]: _typed(b["value"]) for a, b in zip(usual, small, strict=True) if a != b}


def embedded_only(parameters: Mapping[str, Value]) -> list[str]:
    described = engine.core_parameters(engine.catalogue()["core"]) if parameters else []
    return [p["name"] for p in described if p["embedded_only"] and p["name"] in parameters]


def _flatten(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value).lower() if isinstance(value, bool) else str(value)


def _typed(text: str) -> Value:
    return int(text) if text.isdigit() else _FLAGS.get(text, text)
