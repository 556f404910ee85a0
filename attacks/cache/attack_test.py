import random

import pytest

from seqct.attacks.cache import first_round
from seqct.attacks.cache.attack import ATTACKS
from seqct.harness.options import Options
from seqct.harness.support.errors import UsageError

KEYS = [bytes(16), b"\xff" * 16, *(random.Random(seed).randbytes(16) for seed in range(3))]
KEY = KEYS[-1]


@pytest.fixture(scope="module")
def victim():
    return first_round.start_victim(1)


@pytest.fixture(scope="module")
def encryptions(victim):
    return first_round.encrypt(victim, KEY, 1)


def nibbles(encryptions, **settings):
    return first_round.nibbles_recovered(KEY, first_round.recover(encryptions, 1, **settings))


def test_without_noise_every_high_nibble_of_any_key_is_recovered():
    assert ATTACKS[0].expected({})
    for key, recovery in zip(KEYS, ATTACKS[0].run(Options(), KEYS), strict=True):
        assert recovery.recovered == bytes(each & 0xF0 for each in key)
        assert recovery.latencies[key[0]] == max(recovery.latencies) > min(recovery.latencies)


def test_with_noise_the_attackers_view_is_the_same_for_every_key():
    assert not ATTACKS[1].expected({})
    first, *others = ATTACKS[1].run(Options(), KEYS)
    assert all(each == first for each in others)
    assert all(first_round.nibbles_recovered(key, first) < 6 for key in KEYS)


def test_a_window_holds_the_lookups_that_aes_specifies_for_round_one(encryptions):
    table = encryptions.table
    for plaintext, window in zip(encryptions.plaintexts, encryptions.first_rounds, strict=True):
        indices = sorted((each - table.start) // 4 for each in window if each in table)
        assert indices == sorted(p ^ k for p, k in zip(plaintext, KEY, strict=True))


@pytest.mark.parametrize("hierarchy", first_round.HIERARCHIES)
def test_noise_helps_only_where_it_reaches_the_probed_cache(encryptions, hierarchy):
    assert nibbles(encryptions, hierarchy=hierarchy) == 16
    left = nibbles(encryptions, hierarchy=hierarchy, protected=[encryptions.table])
    assert left < 6 if hierarchy in ("inclusive", "all-siblings") else left == 16


def test_too_little_noise_does_not_help(encryptions):
    assert nibbles(encryptions, protected=[encryptions.table], noise=5) == 16


def test_noise_on_half_the_table_does_not_help(encryptions):
    assert nibbles(encryptions, protected=[encryptions.table[:512]]) == 16


def test_bad_settings_are_refused(victim, encryptions):
    with pytest.raises(UsageError, match="16 bytes, not 3"):
        first_round.encrypt(victim, b"key", 1)
    with pytest.raises(UsageError, match="unknown cache hierarchy"):
        nibbles(encryptions, hierarchy="flat")
    with pytest.raises(UsageError, match="not empty"):
        nibbles(encryptions, protected=[range(0)])
