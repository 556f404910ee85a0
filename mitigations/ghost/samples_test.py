import math
import random

import pytest

from seqct.harness.support.errors import UsageError
from seqct.mitigations.ghost.samples import normalised_samples

TABLE_3 = {
    16: {100: 4.03e5, 200: 1.63e11, 300: 6.56e16, 400: 2.64e22, 467: 1.51e26},
    64: {100: 2.33e1, 200: 5.44e2, 300: 1.27e4, 400: 2.96e5, 467: 2.44e6},
}


@pytest.mark.parametrize("lines", TABLE_3)
def test_it_gives_the_papers_table_3(lines):
    ours = {each: normalised_samples(lines, each) for each in TABLE_3[lines]}
    assert ours == pytest.approx(TABLE_3[lines], rel=0.004)


def test_without_noise_nothing_changes():
    assert normalised_samples(16, 0) == normalised_samples(16, 467, overlap=0) == 1


def test_time_without_noise_bounds_the_gain():
    assert normalised_samples(16, 10_000, overlap=0.95) == pytest.approx(20**2)


def test_a_gain_beyond_a_float_is_infinite():
    assert normalised_samples(1, 1) == normalised_samples(16, 10_000) == math.inf


def test_more_noise_fewer_lines_and_more_overlap_never_help_the_attacker():
    draw = random.Random(1)
    for _ in range(500):
        lines, accesses, overlap = draw.randint(2, 500), draw.uniform(0, 300), draw.uniform(0, 0.9)
        samples = normalised_samples(lines, accesses, overlap) * (1 - 1e-12)
        assert normalised_samples(lines, accesses + 1, overlap) >= samples
        assert normalised_samples(lines - 1, accesses, overlap) >= samples
        assert normalised_samples(lines, accesses, overlap + 0.1) >= samples


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0, 1), "line"),
        ((16, -1), "accesses"),
        ((16, math.nan), "accesses"),
        ((16, 1, 2), "overlap"),
    ],
)
def test_impossible_values_are_refused(arguments, cause):
    with pytest.raises(UsageError, match=cause):
        normalised_samples(*arguments)
