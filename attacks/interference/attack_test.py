import random

import pytest

from seqct.attacks.interference.attack import ATTACKS
from seqct.harness import engine
from seqct.harness.backends import gem5
from seqct.harness.options import Options

(ATTACK,) = ATTACKS
SECRET = random.Random(2).randbytes(16)
WORKS_ON = {"baseline", "invisispec", "cleanupspec", "speclfb"}


def works(**options):
    (recovery,) = ATTACK.run(Options(**options), [SECRET])
    assert recovery.problem is None
    assert bool(recovery.observed) == (recovery.recovered == SECRET)
    return bool(recovery.observed)


@pytest.mark.parametrize("design", engine.catalogue()["designs"], ids=lambda each: each["name"])
def test_it_works_where_wrong_path_misses_hold_mshrs(design):
    assert works(design=design["name"]) == ATTACK.expected(design) == (design["name"] in WORKS_ON)


def test_it_fails_with_mshrs_to_spare():
    assert not works(design="invisispec", core={"mshrs": 64})


@pytest.mark.skipif(bool(gem5.unavailable()), reason=str(gem5.unavailable()))
@pytest.mark.parametrize("design", ["baseline", "cassandra+stl"])
def test_on_gem5(design):
    assert works(design=design, backend="gem5") == (design in WORKS_ON)
