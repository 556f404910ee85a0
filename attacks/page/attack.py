"""Controlled-channel attacks, in which the operating system sees which pages a victim touches."""

import dataclasses
import functools
import struct
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from seqct.attacks.model import Attack, Recovery
from seqct.attacks.page import recovery
from seqct.harness import engine
from seqct.harness.backends.model import Capability
from seqct.harness.binary.elf import Elf
from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.harness.options import Options
from seqct.mitigations.pages.harden import harden
from seqct.workloads.kernels import build


class _UnfinishedError(Exception):
    """The victim did not run to its end."""


@dataclass(frozen=True)
class Subject:
    name: str
    description: str
    recover: Callable[[Elf, recovery.Oracle], bytes]
    tables: tuple[str, ...] = ()
    optimise: bool = True

    @property
    def command(self) -> str:
        return "harden pages" if self.optimise else "harden pages --no-optimise"

    def victim(self, hardened: bool) -> Victim:
        return _compiled(self, hardened)[0]

    def attack(self, hardened: bool, options: Options, secrets: list[bytes]) -> list[Recovery]:
        victim, elf = _compiled(self, hardened)
        settings = dataclasses.replace(options, contract="page-seq", observer="").settings()

        def pages_for(secret: bytes, messages: Sequence[bytes]) -> list[list[int]]:
            if victim.problem:
                raise _UnfinishedError(victim.problem)
            runs = engine.Tester(settings).observe(victim.program, [secret + m for m in messages])
            if problem := next((run["problem"] for run in runs if run["problem"]), None):
                raise _UnfinishedError(problem["detail"])
            return [[page for (page,) in struct.iter_unpack("<Q", run["values"])] for run in runs]

        try:
            return [Recovery(self.recover(elf, functools.partial(pages_for, s))) for s in secrets]
        except _UnfinishedError as error:
            return [Recovery(b"", problem=str(error)) for _ in secrets]


@functools.cache
def _compiled(subject: Subject, hardened: bool) -> tuple[Victim, Elf]:
    """Built when first needed, so that the twin is what `harden pages` gives now."""
    source = Path(__file__).with_name(f"{subject.name.replace('-', '_')}.c")
    with tempfile.TemporaryDirectory() as folder:
        elf, flags = Path(folder, f"{subject.name}.elf"), [build.INCLUDE]
        if hardened:
            original, source = source, elf.with_suffix(".c")
            harden(
                original,
                output=source,
                table=subject.tables,
                secret="key",
                flags=flags,
                optimise=subject.optimise,
            )
        build.run("gcc", "-O2", "-static", *flags, source, "-o", elf)
        target = Target(elf=elf, entry="workload", secret=("key",), public=("message",))
        return Victim(target, seed=1), Elf(elf)


VICTIMS = (
    Subject(
        "straddling-table", "An AES S-box that straddles two pages", recovery.from_table, ("sbox",)
    ),
    Subject("square-and-multiply", "Square-and-multiply", recovery.from_exponentiation),
    Subject(
        "square-and-multiply", "Square-and-multiply", recovery.from_exponentiation, optimise=False
    ),
)


def _attack(subject: Subject, hardened: bool) -> Attack:
    twin = "-hardened" if subject.optimise else "-multiplexed"
    return Attack(
        name=subject.name + twin * hardened,
        suite="page",
        description=subject.description + f", after `{subject.command}`" * hardened,
        run=functools.partial(subject.attack, hardened),
        # The pages are those of sequential execution, which no design changes.
        expected=lambda _design: not hardened,
        needs=Capability.SEQUENTIAL_ATTACKS,
    )


ATTACKS = [
    _attack(each, hardened)
    for each in VICTIMS
    for hardened in (False, True)
    if hardened or each.optimise
]
