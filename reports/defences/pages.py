"""What the page attacks recover before and after hardening, and what the hardening costs."""

import dataclasses
import random

from seqct.attacks.model import SECRET_BYTES
from seqct.attacks.page.attack import VICTIMS, Subject
from seqct.harness.options import Options
from seqct.reports.defences.evidence import Evidence
from seqct.workloads.kernels.build import simulate, verdict

_SECRETS, _CASES = 4, 48


def evidence(options: Options) -> list[Evidence]:
    options = dataclasses.replace(options, contract="page-seq", observer="")
    return [_measure(subject, options) for subject in VICTIMS]


def _measure(subject: Subject, options: Options) -> Evidence:
    generator = random.Random(options.seed)
    secrets = [generator.randbytes(SECRET_BYTES) for _ in range(_SECRETS)]
    described, verdicts, runs = [], [], []
    for hardened in (False, True):
        victim = subject.victim(hardened)
        verdicts.append(verdict(victim, options, _CASES))
        recoveries = subject.attack(hardened, options, secrets)
        guesses = b"".join(each.recovered for each in recoveries)
        wrong = (int.from_bytes(guesses) ^ int.from_bytes(b"".join(secrets))).bit_count()
        described.append(f"{verdicts[-1]}, {1 - wrong / (8 * SECRET_BYTES * _SECRETS):.0%}")
        runs.append(simulate(victim, dataclasses.replace(options, design="baseline")))
    (before, after), outputs = zip(*runs, strict=True)
    return Evidence(
        defence="Page-fault obliviousness",
        subject=f"{subject.description} ({subject.command})",
        measure="page-seq verdict, and key bits that the attack gets right (chance is 50%)",
        before=described[0],
        after=described[1],
        holds=verdicts[1] == "pass" and len(set(outputs)) == 1,
        cost=f"{after / before - 1:+.0%} cycles on the {options.backend} baseline core",
        limit="Attackers who see cache lines or time",
    )
