import dataclasses
import random

import pytest

from seqct import check
from seqct.attacks.transient.attack import ATTACKS
from seqct.attacks.transient.exploit import Exploit
from seqct.harness import engine
from seqct.harness.backends import gem5, registry
from seqct.harness.options import Options

BY_NAME = {each.name: each for each in ATTACKS}
# The first and last lines, their neighbours, and the line that lvi-load touches on its right path.
SECRET = bytes([0, 1, 254, 255, 0x9D]) + random.Random(1).randbytes(11)
EVERY_DESIGN = set(registry.DEFAULT.designs)
WITH_BTU = {design for design in EVERY_DESIGN if design.startswith("cassandra")}
WORKS_ON = {
    "spectre-v1": {"baseline"},
    "skipped-rounds": {"baseline"},
    "spectre-v2": {"baseline"},
    "spectre-rsb": {"baseline"},
    "spectre-v4": {"baseline", "cassandra"},
    "redirect-btb": {"baseline", "cassandra-ungated", "stt"},
    "redirect-rsb": {"baseline", "cassandra-ungated", "stt"},
    "redirect-call": {"baseline", "cassandra-ungated"},
    "stale-trace": {"baseline", *WITH_BTU},
    "stale-trace-taint": {"baseline"},
    "lvi-load": EVERY_DESIGN,
    "lvi-load-fenced": set(),
    "lvi-return": EVERY_DESIGN,
    "lvi-return-fenced": set(),
}
ON_GEM5 = [each.name for each in ATTACKS if each.runs_on(registry.REFERENCE)]


def assert_as_listed(name, options):
    (recovery,) = BY_NAME[name].run(options, [SECRET])
    assert recovery.problem is None
    if options.design in WORKS_ON[name]:
        assert recovery.recovered == SECRET
        assert recovery.latencies[SECRET[0]] < sorted(recovery.latencies)[128] / 2
    else:
        assert not recovery.observed


@pytest.mark.parametrize("design", engine.catalogue()["designs"], ids=lambda each: each["name"])
@pytest.mark.parametrize("name", BY_NAME)
def test_on_the_embedded_core(name, design):
    assert BY_NAME[name].expected(design) == (design["name"] in WORKS_ON[name])
    assert_as_listed(name, Options(design=design["name"]))


@pytest.mark.skipif(bool(gem5.unavailable()), reason=str(gem5.unavailable()))
@pytest.mark.parametrize("name", ON_GEM5)
@pytest.mark.parametrize("design", ["baseline", "cassandra+stl"])
def test_on_gem5(name, design):
    if (name, design) == ("stale-trace", "baseline"):
        design = "cassandra"  # On baseline it is the same run as its twin.
    assert_as_listed(name, Options(design=design, backend="gem5"))


def test_an_attack_that_sees_nothing_does_not_recover_zeros():
    (recovery,) = BY_NAME["spectre-v1"].run(Options(), [bytes(16)])
    assert recovery.recovered.count(0) < 3


@pytest.mark.parametrize("program", ["lvi_load", "lvi_return"])
def test_check_finds_injection_until_the_victim_is_fenced(program, tmp_path):
    def checked(exploit, name, **options):
        elf = exploit.link(tmp_path)
        return check(elf, entry="crypto_victim", bystander="secret", out=tmp_path / name, **options)

    plain = Exploit(program)
    assert checked(plain, "no-faults").verdict == "pass"
    found = checked(plain, "plain", lvi=True)
    assert found.verdict == "violation"
    assert {finding.source for finding in found.findings} == {"lvi"}
    assert checked(plain, "by-contract", contract="ct-lvi").verdict == "not-constant-time"
    fenced = dataclasses.replace(plain, fenced=True)
    assert checked(fenced, "fenced", lvi=True).verdict == "pass"
    assert checked(fenced, "fenced-by-contract", contract="ct-lvi").verdict == "pass"
