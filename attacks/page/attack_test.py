import random

import pytest

from seqct.attacks.model import SECRET_BYTES
from seqct.attacks.page.attack import ATTACKS
from seqct.harness.options import Options

SECRETS = [bytes(SECRET_BYTES), b"\xff" * SECRET_BYTES]
SECRETS += [random.Random(seed).randbytes(SECRET_BYTES) for seed in range(6)]


@pytest.mark.parametrize("attack", ATTACKS, ids=lambda attack: attack.name)
def test_the_whole_key_is_recovered_until_the_victim_is_hardened(attack):
    recoveries = attack.run(Options(), SECRETS)
    assert not any(each.problem for each in recoveries)
    guesses = [each.recovered for each in recoveries]
    assert attack.expected({}) != attack.name.endswith(("-hardened", "-multiplexed"))
    if attack.expected({}):
        assert guesses == SECRETS
    else:
        assert len(set(guesses)) == 1  # A guess that ignores the key is right only by chance.
