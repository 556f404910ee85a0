import dataclasses
import json
import os

import pytest

from seqct.attacks import run
from seqct.attacks.model import Recovery
from seqct.attacks.run import attack, run_attacks
from seqct.harness.backends import gem5, registry
from seqct.harness.options import Options
from seqct.harness.support.errors import UsageError


def with_attacker(monkeypatch, design, recover):
    """The result of spectre-v1 if it recovered `recover(secret)`."""
    original = run.ATTACKS["spectre-v1"]
    changed = dataclasses.replace(original, run=lambda _, secrets: list(map(recover, secrets)))
    monkeypatch.setitem(run.ATTACKS, original.name, changed)
    return attack(original.name, design=design)


def test_every_suite_runs_by_default():
    result = attack(design="cassandra+stl")
    assert result.verdict == "pass"
    suites = {"v1", "v2", "rsb", "v4", "redirect", "interference", "btu", "lvi", "cache", "page"}
    assert {each.suite for each in result.results} == suites


def test_every_design_runs_unless_one_is_given():
    result = attack("v4")
    assert [each.design for each in result.results] == registry.DEFAULT.designs
    assert result.lines()[1].split()[:4] == ["v4/spectre-v4", "16/16", "-", "16/16"]


@pytest.mark.parametrize("secret", ["00", "Ff00", "ab" * 17, bytes(range(64)).hex()])
def test_a_secret_of_any_length_is_recovered(secret):
    (result,) = attack("spectre-v1", secret_hex=secret, design="baseline").results
    assert result.recovered_hex == result.secret_hex == secret.lower()
    assert result.bytes_recovered == result.bytes_total == len(secret) // 2
    assert result.leaks


def test_guessing_a_weak_secret_is_not_a_leak():
    name = "straddling-table-hardened"
    (first,) = attack(name, design="stall").results
    (result,) = attack(name, design="stall", secret_hex=first.recovered_hex).results
    assert result.bytes_recovered == 16
    assert not result.leaks


def test_the_seed_chooses_the_secrets():
    def secrets(seed):
        (result,) = run_attacks(Options(seed=seed), ["baseline"], ["v2"], secrets=2).results
        assert result.bytes_recovered == 32
        return result.secret_hex

    assert secrets(1) == secrets(1) != secrets(2)


def test_one_observed_byte_is_a_violation(monkeypatch):
    def one_byte(secret):
        return Recovery(secret[:1] + bytes(15), observed=frozenset({0}))

    assert with_attacker(monkeypatch, "stall", one_byte).verdict == "violation"
    assert with_attacker(monkeypatch, "baseline", one_byte).verdict == "inconclusive"


def test_a_signal_that_is_decoded_wrongly_does_not_pass(monkeypatch):
    def off_by_one(secret):
        return Recovery(bytes(each ^ 1 for each in secret), observed=frozenset(range(16)))

    assert with_attacker(monkeypatch, "stall", off_by_one).verdict == "inconclusive"


def test_a_crash_does_not_pass(monkeypatch):
    result = with_attacker(monkeypatch, "stall", lambda _: os._exit(1))
    assert result.verdict == "inconclusive"
    assert "the simulator died" in result.reasons[0]


def test_running_nothing_does_not_pass():
    assert run_attacks(Options(), ["stall"], []).verdict == "inconclusive"


def test_results_are_stored(tmp_path):
    attack("v2", design="baseline", out=tmp_path)
    stored = json.loads((tmp_path / "results.json").read_text())
    assert stored["verb"] == "attack"
    assert len(stored["result"]["results"][0]["latencies"]) == 256


@pytest.mark.parametrize("secret", ["", "a", "zz", "0x00", "00 11", "00" * 65])
def test_a_bad_secret_is_refused(secret):
    with pytest.raises(UsageError, match="1 to 64 bytes"):
        attack(secret_hex=secret)


def test_an_unknown_name_is_refused():
    with pytest.raises(UsageError, match="spectre-v1"):
        attack("spectre")


@pytest.mark.skipif(bool(gem5.unavailable()), reason=str(gem5.unavailable()))
def test_gem5_refuses_an_attack_that_it_cannot_run():
    with pytest.raises(UsageError, match="only on the embedded backend"):
        attack("lvi", backend="gem5")
