"""What the harness needs to know about a backend."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from seqct.harness import engine


class Capability(Enum):
    """What only some backends can do. The value names it in a message."""

    DESIGN_HOOKS = "a design with hooks"
    EVERY_PARAMETER = "a parameter of the core that gem5 lacks"
    SCRIPTS = "a design that is a gem5 script"
    FAULTS = "a planted fault"
    INJECTION = "load value injection"
    COVERAGE = "coverage"
    NEWER_PROCESSORS = "a processor beyond SSE2"
    # Interrupts, and any number of runs with a changed core, in reasonable time.
    SWEEPS = "a sweep"
    # The attacks that follow the sequential path alone are run once, beside this backend.
    SEQUENTIAL_ATTACKS = "a cache or page attack"


@dataclass(frozen=True, kw_only=True)
class Budgets:
    campaign_cases: int
    programs_per_batch: int  # About a tenth of a second of work.
    gadget_cases: int
    check: engine.CheckBudget
    samples_workloads: bool  # Or else it times all of each.


@dataclass(frozen=True, kw_only=True)
class Backend:
    name: str
    capabilities: frozenset[Capability]
    budgets: Budgets
    # The key of a sign-off's policy that limits its campaigns.
    policy_cases: str = "cases"
    # Whether it has false dependencies that hide leaks, so that the default must confirm a pass.
    hides_leaks: bool = False
    # Why it cannot be used on this machine, if it cannot.
    unavailable: Callable[[], str | None] = lambda: None
    # From the rest of the engine's Settings, and a design, the part that selects it.
    settings: Callable[[engine.Settings, str], engine.Settings] = lambda _rest, _design: {}
    # From a design, something that changes when the simulator or that design is rebuilt.
    stamp: Callable[[str], str] = lambda _design: ""
    versions: Callable[[], dict[str, str]] = dict

    def can(self, capability: Capability) -> bool:
        return capability in self.capabilities

    @property
    def designs(self) -> list[str]:
        return [
            each["name"]
            for each in engine.catalogue()["designs"]
            if each["only_steers_fetch"] or self.can(Capability.DESIGN_HOOKS)
        ]
