"""Whether the fresh values of a victim's secrets reach the code under test."""

from dataclasses import dataclass, field

from seqct.harness import engine
from seqct.harness.binary.victim import Victim

# Code that clears a word of a secret and reads it back is the usual test for store bypass. More
# than a word, or a word of many different bytes, is a key being set.
_LARGEST_ERASURE = 8
_MOST_VALUES_IN_AN_ERASURE = 4


@dataclass(frozen=True)
class SecretUse:
    unread: list[str] = field(default_factory=list)  # By the sequential path.
    doubts: list[str] = field(default_factory=list)  # Any one of them rules out a pass.

    @classmethod
    def of(cls, victim: Victim, seed: int) -> "SecretUse":
        entry = victim.target.entry
        unread, doubts = [], []
        for secret in engine.unread_secrets(victim.program, seed):
            unread.append(name := victim.secret_name(secret["address"]))
            if (
                secret["replaced_bytes"] > (0 if entry == "main" else _LARGEST_ERASURE)
                or secret["distinct_values"] > _MOST_VALUES_IN_AN_ERASURE
            ):
                doubts.append(
                    f"'{entry}' overwrites the secret {name} before reading it: "
                    "choose an entry that is called once the secret is set"
                )
            elif name in victim.read_early:
                doubts.append(
                    f"the secret {name} is read only before '{entry}' is called: "
                    "choose an earlier entry, or make secret what is derived from it"
                )
        return cls(unread, doubts or _stale_values(victim, seed))


def _stale_values(victim: Victim, seed: int) -> list[str]:
    use = victim.read_early and engine.use_of(victim.program, victim.derived, seed)
    if not use:
        return []
    what = "an argument" if use["address"] is None else victim.data_name(use["address"])
    return [
        f"{victim.name_of(use['pc'])[1]} uses {what}, which was derived from a secret before "
        f"'{victim.target.entry}' was called: choose an earlier entry, or make it secret too"
    ]
