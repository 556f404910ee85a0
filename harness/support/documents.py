"""The TOML files that users write."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Any, Self, get_args

import pydantic

from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import read_file

_LARGEST = 256 << 10
# tomllib takes quadratic time and memory over the parts of a dotted key.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+){32}""")


class Document(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _suggest_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                (closest,) = difflib.get_close_matches(str(key), cls.model_fields, 1, cutoff=0)
                raise ValueError(f"unknown key '{key}': did you mean '{closest}'?")
        return data

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _one_string_is_a_list(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        wants_list = get_args(cls.model_fields[info.field_name or ""].annotation) == (str, ...)
        return (value,) if wants_list and isinstance(value, str) else value

    @classmethod
    def from_values(cls, values: dict[str, Any], source: object) -> Self:
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            where = "".join(f"{part}: " for part in first["loc"])
            raise UsageError(
                f"{source}: {where}{first['msg'].removeprefix('Value error, ')}"
            ) from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = read_file(path, _LARGEST).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text, which TOML requires") from None
    try:
        if not _DEEP_KEY.search(text):
            return tomllib.loads(text)
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        pass
    raise UsageError(f"{path} is nested too deeply")
