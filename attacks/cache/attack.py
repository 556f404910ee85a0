"""Cache attacks on code that is not constant time. They need no speculation."""

import functools

from seqct.attacks.cache import first_round
from seqct.attacks.model import Attack, Recovery
from seqct.harness.backends.model import Capability
from seqct.harness.options import Options


def _run(options: Options, keys: list[bytes], *, with_noise: bool) -> list[Recovery]:
    victim = first_round.start_victim(options.seed)
    recoveries = []
    for key in keys:
        encryptions = first_round.encrypt(victim, key, options.seed)
        protected = [encryptions.table] if with_noise else []
        recoveries.append(first_round.recover(encryptions, options.seed, protected=protected))
    return recoveries


ATTACKS: list[Attack] = [
    Attack(
        name="aes-first-round",
        suite="cache",
        description="Prime+Probe on a shared cache recovers the high nibbles of an AES key",
        run=functools.partial(_run, with_noise=False),
        expected=lambda design: True,
        mask=first_round.HIGH_NIBBLE,
        needs=Capability.SEQUENTIAL_ATTACKS,
    ),
    Attack(
        name="aes-first-round-ghost",
        suite="cache",
        description="The same attack while a ghost thread reads random lines of the table",
        run=functools.partial(_run, with_noise=True),
        expected=lambda design: False,
        mask=first_round.HIGH_NIBBLE,
        needs=Capability.SEQUENTIAL_ATTACKS,
    ),
]
