"""The first-round attack of Ghost Thread's §5.2, on BearSSL's table-based AES.

Round one reads the table at plaintext[i] ^ key[i]. So the right guess for a key byte predicts a
line that is touched in every encryption, and a wrong guess, sooner or later, one that is not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seqct.attacks.cache._shared_cache import Level, Noise, Range, Sharing, prime_and_probe
from seqct.attacks.model import SECRET_BYTES, Recovery
from seqct.harness import engine
from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.harness.options import require_one_of, require_positive
from seqct.harness.support.errors import UsageError

TARGET = Path(__file__).parents[2] / "workloads" / "bearssl" / "aes_big.toml"
PAPERS_NOISE = 467  # Accesses in a window of 2,000 cycles (Table 2).
HIGH_NIBBLE = 0xF0  # Sixteen entries share a line.
SAMPLES = 1000
HIERARCHIES = {each.name: each for each in Sharing.all()}

_TABLE = "Ssm0"
_ENTRY = 4
_LINE = 64
_LOAD, _STORE = 1, 2  # Observation::Kind.


@dataclass(frozen=True)
class Encryptions:
    table: range
    plaintexts: list[bytes]
    first_rounds: list[list[int]]  # Every address that the victim used during each.


def start_victim(seed: int) -> Victim:
    victim = Victim(Target.load(TARGET), seed)
    if victim.problem:
        raise UsageError(f"the AES victim did not start: {victim.problem}")
    return victim


def encrypt(victim: Victim, key: bytes, seed: int, samples: int = SAMPLES) -> Encryptions:
    """Runs the victim on random plaintexts."""
    if len(key) != SECRET_BYTES:
        raise UsageError(f"an AES-128 key has {SECRET_BYTES} bytes, not {len(key)}")
    require_positive(samples, "samples")
    table = victim.buffer(_TABLE)
    random = np.random.default_rng(seed)
    plaintexts = [random.bytes(SECRET_BYTES) for _ in range(samples)]
    first_rounds = []
    for run in engine.Tester({}).observe(victim.program, [key + each for each in plaintexts]):
        if run["problem"]:
            raise UsageError(f"the AES victim did not finish: {run['problem']['detail']}")
        kinds = np.frombuffer(run["kinds"], np.uint8)
        addresses = np.frombuffer(run["values"], np.uint64)[(kinds == _LOAD) | (kinds == _STORE)]
        lookups = np.flatnonzero((addresses >= table.start) & (addresses < table.stop))
        # The attacker is synchronous: it primes just before the round and probes just after it.
        first_rounds.append(addresses[lookups[0] : lookups[SECRET_BYTES - 1] + 1].tolist())
    return Encryptions(table, plaintexts, first_rounds)


def recover(
    encryptions: Encryptions,
    seed: int,
    *,
    hierarchy: str = "inclusive",
    protected: Sequence[range] = (),
    noise: int = PAPERS_NOISE,
) -> Recovery:
    """Each `protected` region gets `noise` accesses in every window."""
    require_one_of(hierarchy, tuple(HIERARCHIES), "cache hierarchy")
    if noise < 0 or not all(protected):
        raise UsageError("noise needs regions that are not empty, and 0 or more accesses")
    table = encryptions.table
    watched = range(table.start - table.start % _LINE, table.stop, _LINE)
    ghosts = Noise([Range(each.start, each.stop) for each in protected], noise, seed)
    delays = np.array(
        prime_and_probe(
            HIERARCHIES[hierarchy], *_levels(), list(watched), encryptions.first_rounds, ghosts
        )
    )
    random = np.random.default_rng([seed, 1])
    recovered, latencies = bytearray(), []
    for known in np.array([list(each) for each in encryptions.plaintexts]).T:
        lines = (table.start + _ENTRY * (known[:, None] ^ np.arange(256)) - watched.start) // _LINE
        predicted = np.take_along_axis(delays, lines, axis=1)
        scores = np.count_nonzero(predicted, axis=0)
        # Taking the first of equal guesses would "recover" a key of zeros from pure noise.
        recovered.append(random.choice(np.flatnonzero(scores == scores.max())) & HIGH_NIBBLE)
        latencies.append(predicted.mean(axis=0).round().astype(int).tolist())
    return Recovery(bytes(recovered), latencies[0])


def nibbles_recovered(key: bytes, recovery: Recovery) -> int:
    return sum(not (a ^ b) & HIGH_NIBBLE for a, b in zip(key, recovery.recovered, strict=True))


def _levels() -> tuple[Level, Level]:
    core = engine.catalogue()["core"]
    private, last = core["l1d"], core["l3"]
    return (
        Level(private["bytes"], private["associativity"], last["latency"]),
        Level(last["bytes"], last["associativity"], core["dram_nanoseconds"] * core["gigahertz"]),
    )
