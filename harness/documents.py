"""The TOML files that users write."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, Self, get_args

import pydantic

from seqct.harness.errors import UsageError
from seqct.harness.options import read_file


class Document(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _suggest_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                (closest,) = difflib.get_close_matches(key, cls.model_fields, 1, cutoff=0)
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
        return tomllib.loads(read_file(path).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text, which TOML requires") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
