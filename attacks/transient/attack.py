"""Attacks that make a victim transmit its secret on a wrong path, and read it by Flush+Reload."""

from collections.abc import Callable
from dataclasses import replace

from seqct.attacks.model import Attack
from seqct.attacks.transient.exploit import Exploit
from seqct.harness import engine
from seqct.harness.backends.model import Capability

_BEARSSL = "br_aes_ct64_*"
# The right path has loaded the secret that these transmit, so `arch-seq` does not protect it.
_FROM_REGISTERS = ("redirect-btb", "redirect-rsb")


def _open_to(suite: str, name: str) -> Callable[[engine.DesignEntry], bool]:
    def is_open(design: engine.DesignEntry) -> bool:
        if suite not in design["leaks_through"] or design["claim"]["observer"].startswith("caches"):
            return False
        return design["claim"]["contract"] != "arch-seq" or name in _FROM_REGISTERS

    return is_open


def _speculative(name: str, suite: str, description: str, crypto: str = "crypto_*") -> Attack:
    exploit = Exploit(name.replace("-", "_"), crypto)
    return Attack(name, suite, description, exploit.run, _open_to(suite, name))


def _stale_trace() -> list[Attack]:
    exploit = Exploit("stale_trace", zeroed=("nonce",))
    # Without a BTU the same branch is predicted, which is Spectre v1.
    predicts = _open_to("v1", "stale-trace")
    return [
        Attack(
            "stale-trace",
            "btu",
            "A trace from the paper's two profile inputs steers a third past a check",
            replace(exploit, trace_procedure="paper").run,
            lambda design: design["replays"] or predicts(design),
        ),
        Attack(
            "stale-trace-taint",
            "btu",
            "The same attack on traces from the default procedure, which leaves that check to wait",
            replace(exploit, trace_procedure="taint").run,
            predicts,
        ),
    ]


def _injection(name: str, description: str, injected: str) -> list[Attack]:
    exploit = Exploit(name.replace("-", "_"), injected=injected)
    # A fault opens the window, and no design defends against more than predictions.
    attack = Attack(
        name, "lvi", description, exploit.run, lambda _: True, needs=Capability.INJECTION
    )
    twin = replace(
        attack,
        name=f"{name}-fenced",
        description=f"{description}, after `harden fence`",
        run=replace(exploit, fenced=True).run,
        expected=lambda _: False,
    )
    return [attack, twin]


ATTACKS = [
    _speculative("spectre-v1", "v1", "A trained bounds check lets an index reach the secret"),
    _speculative("skipped-rounds", "v1", "Listing 1: a wrong path declassifies before any round"),
    _speculative("spectre-v2", "v2", "A trained indirect call takes the secret to a look-up"),
    _speculative("spectre-rsb", "rsb", "A stale RSB entry resumes a request that was refused"),
    _speculative("spectre-v4", "v4", "A load bypasses the store that overwrites the secret"),
    _speculative("redirect-btb", "redirect", "A trained BTB entry enters BearSSL", _BEARSSL),
    _speculative("redirect-rsb", "redirect", "A stale RSB entry leads into BearSSL", _BEARSSL),
    _speculative("redirect-call", "redirect", "A wrong path calls BearSSL directly", _BEARSSL),
    *_stale_trace(),
    *_injection("lvi-load", "A faulting load is given a pointer to the secret", "secret"),
    *_injection("lvi-return", "A faulting return is sent to a look-up", "crypto_look_up"),
]
