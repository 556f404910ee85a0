"""What a sign-off has to show (docs/signoff.md)."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import pydantic

from seqct.harness.backends.registry import BACKENDS, DEFAULT
from seqct.harness.binary.target import Target, beside
from seqct.harness.campaign.batches import SUITES
from seqct.harness.campaign.fuzz import parse_suites
from seqct.harness.cost.evaluate import workload_names
from seqct.harness.cost.timing import WORKLOADS
from seqct.harness.host.libraries import MissingLibrary
from seqct.harness.options import StrPath, require_one_of
from seqct.harness.results.waivers import Waiver
from seqct.harness.support.documents import Document, read_toml
from seqct.harness.support.errors import UsageError

_WORKLOADS = tuple(
    f"bearssl/{name}" for name in ("chacha20", "poly1305", "sha256", "aes_ct", "aes_big")
)
_Count = Annotated[int, pydantic.Field(gt=0, lt=2**63, strict=True)]


class Policy(Document):
    designs: tuple[str, ...] = pydantic.Field(default=("cassandra+stl",), min_length=1)
    contracts: tuple[str, ...] = pydantic.Field(default=("ct-seq",), min_length=1)
    suites: tuple[str, ...] = SUITES
    # The budget of each campaign. On gem5 it is `gem5_cases` instead.
    cases: _Count = 200_000
    time: float | None = pydantic.Field(default=None, gt=0, lt=2**63, strict=True)
    gem5_cases: _Count = 2_000
    workloads: tuple[str, ...] = _WORKLOADS
    targets: tuple[Target, ...] = ()
    attacks: bool = True
    software_defences: bool = True
    required_backends: tuple[str, ...] = (DEFAULT.name,)
    # The share of the planted faults that must be found.
    required_detection: float = pydantic.Field(default=1.0, ge=0, le=1, strict=True)
    waivers: tuple[Waiver, ...] = ()

    @classmethod
    def load(cls, path: StrPath | None) -> "Policy":
        if path is None:
            return cls()
        values = read_toml(file := Path(path))
        if isinstance(values.get("targets"), list):
            values["targets"] = [
                Target.load(file.parent / each)
                if isinstance(each, str)
                else beside(file, each)
                if isinstance(each, dict)
                else each
                for each in values["targets"]
            ]
        policy = cls.from_values(values, path)
        try:
            parse_suites(policy.suites)
            for name in policy.workloads:
                require_one_of(name, workload_names(), "workload")
            for name in policy.required_backends:
                require_one_of(name, tuple(BACKENDS), "backend")
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None
        return policy

    def named_targets(self, left_out: Callable[[str], None]) -> dict[str, Target]:
        """`left_out` is told of each workload whose library this build lacks."""
        named = {}
        for name in self.workloads:
            try:
                named[name] = Target.load(WORKLOADS / f"{name}.toml")
            except MissingLibrary as error:
                left_out(str(error))
        for number, target in enumerate(self.targets, 1):
            name = f"{target.elf.name}:{target.entry}"
            named[f"{name} ({number})" if name in named else name] = target
        return named
