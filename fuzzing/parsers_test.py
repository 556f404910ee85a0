"""Needs no AFL++: each parser gets its seed, seeded damage to it, and what AFL++ once found."""

import contextlib
import random
from pathlib import Path

import pytest

from seqct.fuzzing.parsers import PARSERS, prepare

FOUND = sorted(p for p in Path(__file__).parent.glob("found/*/*") if p.parent.name in PARSERS)
# A missing key takes its default. The rest must be refused.
VALID = {"cause-without-pc"}


@pytest.fixture(scope="module", autouse=True)
def scratch(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("parsers")):
        prepare()
        yield


@pytest.mark.parametrize("name", PARSERS)
def test_the_seed_is_accepted_and_damage_is_refused_cleanly(name):
    parser, choose = PARSERS[name], random.Random(1)
    assert parser.accepts(parser.seed())
    for _ in range(10):
        data = bytearray(parser.seed().ljust(6))
        for _ in range(4):
            data[choose.randrange(len(data))] = choose.randrange(256)
        parser.accepts(bytes(data))


@pytest.mark.parametrize("path", FOUND, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_what_was_found_no_longer_crashes(path):
    assert PARSERS[path.parent.name].accepts(path.read_bytes()) == (path.name in VALID)
