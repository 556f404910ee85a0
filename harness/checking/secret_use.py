"""Whether the fresh values of a victim's secrets reach the code under test."""

import functools
from dataclasses import dataclass, field

from seqct.harness import engine
from seqct.harness.binary.victim import Victim
from seqct.harness.support.workers import run_alone

_PARTS_SHOWN = 4


@dataclass(frozen=True)
class SecretUse:
    unread: list[str] = field(default_factory=list)  # Secrets, or bytes of them.
    doubts: list[str] = field(default_factory=list)  # Any one of them rules out a pass.

    @classmethod
    def of(cls, victim: Victim, seed: int) -> "SecretUse":
        survey = run_alone(functools.partial(victim.survey, seed))
        return cls.surveyed(victim, survey) if survey else cls([], ["the simulator died"])

    @classmethod
    def surveyed(cls, victim: Victim, survey: engine.Survey) -> "SecretUse":
        entry = victim.target.entry
        unread, doubts = [], []
        for use in survey["secrets"]:
            if use["range"]["begin"] in victim.generators:
                continue
            name = victim.secret_name(use["range"]["begin"])
            is_unread = use["unread"] == [use["range"]]
            # Valgrind's marks are bystanders too, and many of those are outputs.
            if use["unread"] and (
                use["range"]["begin"] in victim.secret_names or not use["bystander"]
            ):
                unread.append(name if is_unread else f"{_offsets(use)} of {name}")
            if use["bystander"]:
                continue
            if use["read_back"]:
                doubts.append(
                    f"'{entry}' overwrites the secret {name} before reading it: "
                    "choose an entry that is called once the secret is set"
                )
            elif is_unread and name in victim.read_early:
                doubts.append(
                    f"the secret {name} is read only before '{entry}' is called: "
                    "choose an earlier entry, or make secret what is derived from it"
                )
            elif is_unread:
                doubts.append(
                    f"'{entry}' never reads the secret {name}: the driver may skip the code, or "
                    "the compiler have folded a constant key into it. If it is not meant to be "
                    "read, make it a --bystander"
                )
        doubts = doubts or _stale_values(victim, survey)
        if not survey["runs_crypto"]:
            doubts.append(f"'{entry}' runs no crypto function: check the --crypto patterns")
        return cls(unread, doubts)


def _offsets(use: engine.SecretUse) -> str:
    start = use["range"]["begin"]
    spans = [(each["begin"] - start, each["end"] - 1 - start) for each in use["unread"]]
    shown = [
        f"{first}" if first == last else f"{first}-{last}" for first, last in spans[:_PARTS_SHOWN]
    ]
    return f"bytes {', '.join(shown)}{' and more' * (len(spans) > _PARTS_SHOWN)}"


def _stale_values(victim: Victim, survey: engine.Survey) -> list[str]:
    for plan in survey["plans"] if victim.read_early else ():
        if use := engine.use_of(
            victim.program | {"calls": plan["calls"]}, victim.derived, plan["inputs"]
        ):
            what = "an argument" if use["address"] is None else victim.data_name(use["address"])
            return [
                f"{victim.name_of(use['pc'])[1]} uses {what}, which was derived from a secret "
                f"before '{victim.target.entry}' was called: choose an earlier entry, or make it "
                "secret too"
            ]
    return []
