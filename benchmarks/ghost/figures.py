"""Prints the figures of docs/ghost-thread.md."""

import random

from seqct.attacks.cache import first_round
from seqct.harness.support.summary import table
from seqct.mitigations.ghost import native
from seqct.mitigations.ghost.samples import normalised_samples

_PAPERS_RATES = {"precomputed": 467, "rand": 32, "pcg": 124, "rdrand": 5}  # Table 2.
_SEED = 1


def _native() -> list[str]:
    here = native.measure()
    rates = [(name, rate, _PAPERS_RATES[name]) for name, rate in here.accesses_per_window.items()]
    return [
        *table(("Randomness", f"Accesses per window at {here.gigahertz} GHz", "Paper"), rates),
        f"AES: {native.percent(here.aes_overhead)}",
        f"A table that is being written: {native.percent(here.written_table_overhead)}",
        f"Unpausing: {here.unpause_cycles:,} cycles",
    ]


def _model() -> list[str]:
    rates = (100, 200, 300, 400, 467)
    rows = [(n, *(f"{normalised_samples(n, each):.2e}" for each in rates)) for n in (16, 64)]
    return table(("Normalised samples: lines", *map(str, rates)), rows)


def _attack() -> list[str]:
    key = random.Random(_SEED).randbytes(16)
    runs = first_round.encrypt(first_round.start_victim(_SEED), key, _SEED)
    rates = (0, *sorted(_PAPERS_RATES.values()))

    def nibbles(name: str, noise: int) -> int:
        found = first_round.recover(
            runs, _SEED, hierarchy=name, protected=[runs.table], noise=noise
        )
        return first_round.nibbles_recovered(key, found)

    rows = [(name, *(nibbles(name, each) for each in rates)) for name in first_round.HIERARCHIES]
    return table(("Nibbles recovered: hierarchy", *map(str, rates)), rows)


if __name__ == "__main__":
    print(*_native(), "", *_model(), "", *_attack(), sep="\n")
