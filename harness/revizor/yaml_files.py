"""Reads a configuration as Revizor does: YAML, in which `!include FILE` stands for that file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import read_file
from seqct.harness.support.summary import Json

_LARGEST_FILE = 64 << 10
_MOST_LEVELS = 16
_MOST_FILES = 16
_APPENDED = "instruction_blocklist_append"
_TOO_INVOLVED = f"it has more than {_MOST_LEVELS} levels or aliases"


@dataclass
class _Seen:
    """In all the files so far. Aliases of aliases can stand for gigabytes."""

    files: int = 0
    aliases: int = 0


def read_keys(path: Path) -> Json:
    """The keys of each file that a `file` key includes come first, so the others override them."""
    keys = _read(path, (), _Seen())
    if not isinstance(keys, dict):
        raise UsageError(f"{path} is not a Revizor configuration")
    return keys


def _read(path: Path, outer: tuple[Path, ...], seen: _Seen) -> Any:
    data = read_file(path, _LARGEST_FILE)
    if path.resolve() in outer:
        raise UsageError(f"{path} includes itself")
    seen.files += 1
    if seen.files > _MOST_FILES:
        raise UsageError(f"{outer[0]} includes more than {_MOST_FILES} files")

    class Loader(yaml.SafeLoader):
        pass

    def include(loader: Loader, node: yaml.ScalarNode) -> Any:
        return _read(path.parent / loader.construct_scalar(node), (*outer, path.resolve()), seen)

    Loader.add_constructor("!include", include)
    Loader.add_constructor("tag:yaml.org,2002:map", _merged)
    try:
        seen.aliases += _aliases_in(data)
        if seen.aliases > _MOST_LEVELS:
            raise ValueError(_TOO_INVOLVED)
        keys = yaml.load(data, Loader)
        json.dumps(keys)  # They travel as JSON, which has no dates, sets or binary.
    except UsageError:
        raise
    except Exception as error:  # A tag or a date can raise an error of any type.
        raise UsageError(f"{path}: {' '.join(str(error).split())}") from None
    return {} if keys is None else keys


def _merged(loader: yaml.SafeLoader, node: yaml.MappingNode) -> Json:
    loader.flatten_mapping(node)
    pairs = loader.construct_pairs(node, deep=True)
    included = [value for key, value in pairs if key == "file"]
    if not all(isinstance(each, dict) for each in included):
        raise ValueError("'file' has to `!include` a configuration")
    keys: Json = {}
    for part in (*included, {key: value for key, value in pairs if key != "file"}):
        appended = keys.get(_APPENDED, []) + part.get(_APPENDED, [])
        keys |= part | ({_APPENDED: appended} if appended else {})
    return keys


def _aliases_in(document: bytes) -> int:
    """Refuses deep nesting too, over which PyYAML takes quadratic time."""
    depth = aliases = 0
    for event in yaml.parse(document):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        if depth > _MOST_LEVELS:
            raise ValueError(_TOO_INVOLVED)
    return aliases
