"""Speculative interference (Behnia et al., ASPLOS 2021): a secret from the running time alone."""

import functools
import random
import struct
from pathlib import Path

from seqct.attacks.model import SECRET_BYTES, Attack, Recovery
from seqct.harness import engine
from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.harness.options import Options

_BITS = 8
# They keep a wrong path from missing, from using what it loads, or from delaying older loads.
_STOPPED_BY = ("delay-on-miss", "stt", "ghostminion")


@functools.cache
def _victim() -> Victim:
    elf = Path(__file__).with_name("victim.elf")
    return Victim(
        Target(
            elf=elf,
            entry="attack",
            secret=("secret",),
            public=("index", "mask"),
            crypto=("crypto_*",),
        ),
        seed=1,
    )


def _run(options: Options, secrets: list[bytes]) -> list[Recovery]:
    victim = _victim()
    offset = victim.buffer("secret").start - victim.buffer("array").start
    # The attacker first times a copy of the victim with secrets of its own.
    known = [(bytes([byte]) * SECRET_BYTES, 0, 0) for byte in (0x00, 0xFF)]
    asked = [(s, i, bit) for s in secrets for i in range(SECRET_BYTES) for bit in range(_BITS)]
    request: engine.Runs = {
        "inputs": [s + struct.pack("<QQ", offset + i, 1 << bit) for s, i, bit in known + asked],
        "seed": options.seed,
    }
    runs = options.tester().measure(victim.program, request)
    if problem := next((run["problem"] for run in runs if run["problem"]), None):
        return [Recovery(b"", problem=problem["detail"] or problem["kind"]) for _ in secrets]
    zero, one, *times = (run["counters"]["cycles"] for run in runs)
    chance = random.Random(f"guesses {options.seed}")
    bits = [abs(t - one) < abs(t - zero) if zero != one else chance.getrandbits(1) for t in times]
    recovered = bytes(
        sum(bit << place for place, bit in enumerate(bits[first : first + _BITS]))
        for first in range(0, len(bits), _BITS)
    )
    observed = frozenset(range(SECRET_BYTES) if zero != one else ())
    return [
        Recovery(recovered[first : first + SECRET_BYTES], observed=observed)
        for first in range(0, len(recovered), SECRET_BYTES)
    ]


ATTACKS = [
    Attack(
        "interference",
        "interference",
        "Wrong-path misses take the MSHRs and delay an older load, which the running time shows",
        _run,
        lambda design: (
            "interference" in design["leaks_through"] and design["name"] not in _STOPPED_BY
        ),
    )
]
