import subprocess
from pathlib import Path

import pytest

from seqct import check
from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.harness.protect import Protection, regions_to_protect

FOLDER = Path(__file__).parent


@pytest.fixture(scope="module")
def protect(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protect")

    def protect(entry, linking="-static", seed=1):
        elf = folder / f"victim{linking}"
        if not elf.exists():
            flags = ["-O2", "-fno-strict-aliasing", linking]
            subprocess.check_call(["gcc", *flags, "-o", elf, FOLDER / "protect_test.c"])
        keys = {"entry": entry, "secret": ["key"], "public": ["nonce"]}
        result = check(elf, **keys, cases=40, seed=seed, out=folder / f"{entry}{linking}{seed}")
        victim = Victim(Target.load(elf, **keys), seed)
        return elf, regions_to_protect(victim, result.findings + result.problems, seed)

    return protect


@pytest.mark.parametrize(("linking", "seed"), [("-static", 1), ("-static", 2), ("-pie", 3)])
def test_a_secret_index_names_its_whole_table_and_a_public_one_does_not(protect, linking, seed):
    elf, protection = protect("look_up", linking, seed)
    listed = subprocess.check_output(["nm", elf], text=True).splitlines()
    address = next(int(line.split()[0], 16) for line in listed if line.endswith(" sbox"))
    [region] = protection.regions
    assert (region.symbol, region.address, region.kind) == ("sbox", hex(address), "data")
    assert (region.size, region.lines) == (1024, 16)
    assert protection.functions == ["look_up"]
    assert not protection.uncovered
    assert "sbox" in protection.lines()[2]


def test_a_secret_branch_names_the_code_and_data_under_it(protect):
    _, protection = protect("exponentiate")
    named = {(each.symbol, each.kind) for each in protection.regions}
    assert {("exponentiate", "code"), ("multiply", "code"), ("only_if_set", "data")} <= named
    assert not {"square", "always"} & {symbol for symbol, _ in named}


def test_a_table_without_a_symbol_has_the_extent_that_was_touched(protect):
    [region] = protect("look_up_on_heap")[1].regions
    assert (region.symbol, region.module) == (None, None)
    assert 960 <= region.size <= 1024


def test_a_leak_that_only_taint_reaches_is_covered(protect):
    assert [each.symbol for each in protect("look_up_rarely")[1].regions] == ["sbox"]


def test_constant_time_code_needs_nothing(protect):
    _, protection = protect("mix")
    assert protection == Protection([], [], [])
    assert protection.lines() == []


def test_noise_is_not_offered_for_a_division(protect):
    _, protection = protect("divide")
    assert not protection.regions
    assert "divide" in protection.uncovered[0]
