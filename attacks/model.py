"""What an attack is. Each folder here has a module that lists its own as ATTACKS."""

from collections.abc import Callable
from dataclasses import dataclass, field

from seqct.harness import engine
from seqct.harness.backends.model import Backend, Capability
from seqct.harness.options import Options

SECRET_BYTES = 16


@dataclass(frozen=True)
class Recovery:
    recovered: bytes
    # What the attacker measured for each value of the first byte, for the report's plot.
    latencies: list[int] = field(default_factory=list)
    problem: str | None = None  # Why the attack did not run to its end.
    # Positions that it read off the channel, if it can tell those from its guesses.
    observed: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Attack:
    name: str
    suite: str
    description: str
    # Attacks a victim that holds each of the secrets in turn. They have SECRET_BYTES each.
    run: Callable[[Options, list[bytes]], list[Recovery]]
    # Whether it should work on a design, given that design's entry in the engine's catalogue.
    expected: Callable[[engine.DesignEntry], bool]
    mask: int = 0xFF  # The bits of each byte that it sets out to recover.
    needs: Capability | None = None  # Of the backend.

    def runs_on(self, backend: Backend) -> bool:
        return self.needs is None or backend.can(self.needs)
