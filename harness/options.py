"""The options that the verbs share."""

import numbers
import os
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TypedDict, cast

from seqct.harness import core, engine
from seqct.harness.backends import registry
from seqct.harness.backends.model import Backend, Capability
from seqct.harness.conditions import Conditions
from seqct.harness.engine import transport
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import read_file
from seqct.harness.support.summary import Json

_DEFAULTS = {
    "design": "cassandra+stl",
    "contract": "ct-seq",
    "observer": "",
    "trace_procedure": "taint",
}
_OF_OUR_PREDICTOR = ("straight_line", "ssbd")
_KINDS: dict[object, tuple[type, str]] = {
    str: (str, "one name"),
    int: (numbers.Integral, "a whole number"),
    bool: (numbers.Integral, "True or False"),
}
StrPath = str | os.PathLike[str]


class SharedOptions(TypedDict, total=False):
    """Keyword arguments that every verb takes. Options has the defaults."""

    design: str
    backend: str
    contract: str
    observer: str
    trace_procedure: str
    fault: str
    lvi: bool
    btu_entries: int
    btu_associativity: int
    core: core.Given
    seed: int
    jobs: int
    out: StrPath
    progress: bool


@dataclass(frozen=True, kw_only=True)
class Options(Conditions):
    jobs: int = field(default_factory=lambda: len(os.sched_getaffinity(0)))
    out: StrPath | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            wanted, words = _KINDS.get(each.type, (object, ""))
            if value is not None and not isinstance(value, wanted):
                raise UsageError(f"{each.name} must be {words}, not {value!r}")
        faults = {each["name"]: each for each in engine.catalogue()["faults"]}
        if self.fault:
            require_one_of(self.fault, tuple(faults), "fault")
        defaults = _DEFAULTS
        if fault := faults.get(self.fault):
            defaults = {
                "design": fault["design"],
                "contract": fault["contract"],
                "observer": fault["observer"],
                "trace_procedure": fault["procedure"],
            }
        for key in defaults:
            object.__setattr__(self, key, getattr(self, key) or defaults[key])
        object.__setattr__(self, "core", core.parameters_in(self.core))
        settings = engine.canonical(self._named_settings())
        for name in ("contract", "observer", "lvi"):
            object.__setattr__(self, name, settings[name])
        require_one_of(self.backend, tuple(registry.BACKENDS), "backend")
        if not 0 <= self.seed < 2**64:
            raise UsageError(f"the seed must be between 0 and 2**64 - 1, not {self.seed}")
        require_positive(self.jobs, "jobs")
        if self.design.endswith(".py"):
            read_file(Path(self.design))
        if obstacle := self.obstacle_on(self.simulator) or self.simulator.unavailable():
            raise UsageError(obstacle)

    @classmethod
    def over(cls, defaults: Json, given: SharedOptions) -> "Options":
        """For defaults that come from a file."""
        values: Json = {**defaults, **given}
        return cls(**values)

    @property
    def simulator(self) -> Backend:
        return registry.BACKENDS[self.backend]

    @property
    def core_parameters(self) -> dict[str, core.Value]:
        return cast(dict[str, core.Value], self.core)

    def claimed(self) -> "Options":
        """The same, under the contract and the observer that the design's authors claim."""
        for design in engine.catalogue()["designs"]:
            if design["name"] == self.design:
                claim = design["claim"]
                return replace(self, contract=claim["contract"], observer=claim["observer"])
        return self

    def obstacle_on(self, backend: Backend) -> str | None:
        """What keeps these options from running on `backend`, if anything does."""
        if self.design.endswith(".py"):
            if not backend.can(Capability.SCRIPTS):
                able = registry.able_to(Capability.SCRIPTS).name
                return f"the design {self.design} is a {able} CPU: add --backend {able}"
            if ours := [name for name in _OF_OUR_PREDICTOR if self.core_parameters.get(name)]:
                return f"the core's {ours[0]} is up to {self.design}, which brings its own CPU"
        elif self.design not in backend.designs:
            able = registry.able_to(Capability.DESIGN_HOOKS).name
            return f"the design {self.design} runs only on the {able} backend"
        ignored = core.embedded_only(self.core_parameters)
        if ignored and not backend.can(Capability.EVERY_PARAMETER):
            return f"the {backend.name} backend has no counterpart of the core's {ignored[0]}"
        for needed, capability in (
            (self.fault, Capability.FAULTS),
            (self.lvi, Capability.INJECTION),
        ):
            if needed and not backend.can(capability):
                able = registry.able_to(capability).name
                return f"{capability.value} runs only on the {able} backend"
        return None

    def _named_settings(self) -> engine.Settings:
        btu = {"btu.entries": self.btu_entries, "btu.associativity": self.btu_associativity}
        parameters = {name: value for name, value in btu.items() if value} | self.core_parameters
        return {
            "design": self.design,
            "contract": self.contract,
            "observer": self.observer,
            "procedure": self.trace_procedure,
            "fault": self.fault,
            "lvi": self.lvi,
            "contract_window": self.contract_window,
            "contract_nesting": self.contract_nesting,
            **core.cores_with(parameters),
        }

    def settings(self, *, for_timing: bool = False) -> engine.Settings:
        settings = self._named_settings()
        for each in (settings["core"], settings["small_core"]):
            each["false_dependencies"] = for_timing
        return settings | self.simulator.settings(settings, self.design)

    def tester(self) -> engine.Tester:
        return engine.Tester(self.settings())

    def fingerprint(self) -> str:
        """Changes when the design behind these names is rebuilt or edited."""
        return transport.digest() + self.simulator.stamp(self.design)

    def describe(self) -> Json:
        return {each.name: getattr(self, each.name) for each in fields(Conditions)}


def require_one_of(value: str, choices: tuple[str, ...], what: str) -> None:
    if value not in choices:
        raise UsageError(f"unknown {what} '{value}': choose from {', '.join(choices)}")


def require_positive(value: float | None, what: str) -> None:
    if value is not None and not 0 < value < 2**63:
        raise UsageError(f"{what} must be a positive number, not {value}")
