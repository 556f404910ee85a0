import itertools
import shutil

import pytest

from seqct.benchmarks.differential.csmith import campaign

pytestmark = pytest.mark.skipif(not shutil.which("csmith"), reason="Csmith is not installed")


@pytest.mark.parametrize(("verbs", "size"), [(["fence", "lut", "pages"], 5), (["function"], 1)])
def test_hardened_programs_give_the_same_results(verbs, size):
    *_, tallies = itertools.islice(campaign(verbs, seed=1, count=100, size=size), 3)
    for each in tallies.values():
        assert not each.different
        assert each.same > len(each.refused)
