"""`attack`: runs the proofs of concept and compares each result with what is expected."""

import functools
import random
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from seqct.attacks.cache.attack import ATTACKS as CACHE_ATTACKS
from seqct.attacks.interference.attack import ATTACKS as INTERFERENCE_ATTACKS
from seqct.attacks.model import SECRET_BYTES, Attack, Recovery
from seqct.attacks.page.attack import ATTACKS as PAGE_ATTACKS
from seqct.attacks.results import AttacksResult, judge
from seqct.attacks.transient.attack import ATTACKS as TRANSIENT_ATTACKS
from seqct.harness.host.libraries import MissingLibrary
from seqct.harness.options import Options, SharedOptions, require_one_of, require_positive
from seqct.harness.results.result import worst
from seqct.harness.results.store import Store
from seqct.harness.support.errors import UsageError
from seqct.harness.support.progress import progress_bar
from seqct.harness.support.workers import run_in_order

ATTACKS = {
    each.name: each
    for each in (*TRANSIENT_ATTACKS, *INTERFERENCE_ATTACKS, *CACHE_ATTACKS, *PAGE_ATTACKS)
}
SUITES = tuple(dict.fromkeys(each.suite for each in ATTACKS.values()))
_LONGEST_SECRET = 64
# These watch sequential execution, which no design changes, so one run stands for all designs.
_SEQUENTIAL = ("cache", "page")


def attack(
    name: str | None = None, *, secret_hex: str | None = None, **shared: Unpack[SharedOptions]
) -> AttacksResult:
    """`name` is an attack or a suite. Runs every design, unless `design` is given."""
    options = Options(**shared)
    secret = None if secret_hex is None else _parse_secret(secret_hex)
    chosen = _runnable(options, _named(name))
    if not chosen:
        raise UsageError(f"'{name}' runs only on the embedded backend")
    designs = [options.design] if "design" in shared else options.simulator.designs
    request = {"design": designs, "name": name, "secret_hex": secret and secret.hex()}
    store = (
        None if options.out is None else Store(options.out, "attack", options.describe() | request)
    )
    result = _run(options, designs, chosen, 1, secret)
    if store:
        store.save(result)
    return result


def run_attacks(
    options: Options, designs: Sequence[str], suites: Sequence[str], secrets: int = 1
) -> AttacksResult:
    """Runs what the backend can of `suites`. A result covers that many random secrets, joined."""
    require_positive(secrets, "secrets")
    for suite in suites:
        require_one_of(suite, SUITES, "suite")
    chosen = _runnable(options, [each for each in ATTACKS.values() if each.suite in suites])
    return _run(options, designs, chosen, secrets)


def _parse_secret(text: str) -> bytes:
    if not re.fullmatch(rf"([0-9a-fA-F]{{2}}){{1,{_LONGEST_SECRET}}}", text):
        raise UsageError(f"the secret must be 1 to {_LONGEST_SECRET} bytes, of two hex digits each")
    return bytes.fromhex(text)


def _named(name: str | None) -> list[Attack]:
    if name is not None:
        require_one_of(name, (*SUITES, *ATTACKS), "attack or suite")
    return [each for each in ATTACKS.values() if name in (None, each.name, each.suite)]


def _runnable(options: Options, attacks: list[Attack]) -> list[Attack]:
    return [each for each in attacks if each.runs_on(options.simulator)]


def _run(
    options: Options,
    designs: Sequence[str],
    attacks: list[Attack],
    secrets: int,
    given: bytes | None = None,
) -> AttacksResult:
    chance = random.Random(f"secrets {options.seed}")
    fresh = [chance.randbytes(SECRET_BYTES) for _ in range(secrets)]
    # A given secret may be short or easy to guess, so a random one after it decides what leaks.
    padded = given + chance.randbytes(-len(given) % SECRET_BYTES) if given else b""
    blocks = [padded[i : i + SECRET_BYTES] for i in range(0, len(padded), SECRET_BYTES)] + fresh
    secret = given or b"".join(fresh)

    per_design = [replace(options, design=design) for design in designs]
    tasks = [
        (each.name, settings)
        for each in attacks
        for settings in ([per_design] if each.suite in _SEQUENTIAL else [[s] for s in per_design])
        if settings
    ]
    died = [Recovery(b"", problem="the simulator died")] * len(blocks)
    results = []
    with progress_bar("attacks", "attacks", len(tasks), options.progress) as bar:
        work = functools.partial(_recover, blocks)
        for (name, settings), recoveries in run_in_order(work, tasks, options.jobs):
            bar.update()
            trials = list(zip(blocks, recoveries or died, strict=True))
            results += [judge(ATTACKS[name], each, secret, trials, secrets) for each in settings]
    if not results:
        return AttacksResult("inconclusive", ["no attack ran"], options.backend, [])
    reasons = [str(each) for each in results if not each.as_expected]
    return AttacksResult(worst(each.bearing for each in results), reasons, options.backend, results)


def _recover(blocks: list[bytes], task: tuple[str, list[Options]]) -> list[Recovery]:
    name, settings = task
    try:
        return ATTACKS[name].run(settings[0], blocks)
    except MissingLibrary as error:
        return [Recovery(b"", problem=str(error))] * len(blocks)
