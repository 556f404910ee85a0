"""A target says what to test in a binary."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import pydantic

from seqct.harness.host import libraries
from seqct.harness.options import Options, SharedOptions, StrPath, require_one_of
from seqct.harness.results.waivers import Waiver
from seqct.harness.support.documents import Document, read_toml

PROCESSORS = ("x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4")


def beside(file: Path, values: dict[str, Any]) -> dict[str, Any]:
    """A target's keys, with its paths taken from the folder of the `file` that holds them."""
    paths = (key for key in ("elf", "traces") if isinstance(values.get(key), str))
    values = values | {key: file.parent / values[key] for key in paths}
    if isinstance(allowed := values.get("allow_read"), str | list):
        listed = [allowed] if isinstance(allowed, str) else allowed
        values["allow_read"] = [file.parent / p if isinstance(p, str) else p for p in listed]
    return values


class TargetOptions(SharedOptions, total=False):
    """Keyword arguments of the verbs that take a target. They replace a target file's keys."""

    entry: str | None
    secret: str | Sequence[str]
    bystander: str | Sequence[str]
    public: str | Sequence[str]
    public_randomness: bool | None
    allow_read: StrPath | Sequence[StrPath]
    crypto: str | Sequence[str]
    cpu: str | Sequence[str]
    max_instructions: int | None


class Target(Document):
    elf: Path
    entry: str = "main"
    secret: tuple[str, ...] = ()
    bystander: tuple[str, ...] = ()
    public: tuple[str, ...] = ()
    public_randomness: bool = pydantic.Field(default=False, strict=True)
    allow_read: tuple[Path, ...] = ()
    crypto: tuple[str, ...] = ()
    cpu: tuple[str, ...] = ()  # `check` tests each, and the other verbs the first.
    max_instructions: int = pydantic.Field(default=100_000_000, gt=0, lt=2**63, strict=True)
    # Stored traces to use in place of fresh ones, and which of their modes.
    traces: Path | None = None
    mode: str | None = None
    software_only: bool = pydantic.Field(default=False, strict=True)
    waivers: tuple[Waiver, ...] = ()
    # Only `signoff` reads the rest.
    output: str | None = None
    expected_output: str | None = None
    expected_verdict: Literal["pass", "inconclusive", "not-constant-time", "violation"] = "pass"

    @pydantic.field_validator("cpu")
    @classmethod
    def _are_processors(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            require_one_of(name, PROCESSORS, "processor")
        return names

    @pydantic.field_validator("allow_read", mode="before")
    @classmethod
    def _one_path_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | Path) else value

    @pydantic.field_validator("elf", "traces")
    @classmethod
    def _is_a_file_name(cls, path: Path | None) -> Path | None:
        if "\0" in str(path):
            raise ValueError("a file name cannot hold a null character")
        return path

    @classmethod
    def load(cls, path: StrPath, **overrides: Any) -> "Target":
        """From an ELF or a target file. Overrides that are set replace the file's keys."""
        path = Path(path)
        libraries.require_for(path)
        is_file = path.suffix.lower() == ".toml"
        values: dict[str, Any] = read_toml(path) if is_file else {"elf": path.name}
        values = beside(path, values)
        given = {key: value for key, value in overrides.items() if value not in (None, (), [])}
        return cls.from_values(values | given, path)

    @classmethod
    def with_options(
        cls, path: StrPath, given: TargetOptions, **overrides: Any
    ) -> tuple["Target", Options]:
        shared: dict[str, Any] = dict(given)
        own = TargetOptions.__optional_keys__ - SharedOptions.__optional_keys__
        overrides |= {key: shared.pop(key, None) for key in own}
        options = Options(**shared)
        return cls.load(path, **overrides), options
