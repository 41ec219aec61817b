import pytest
from hypothesis import given
from hypothesis import strategies as st

from agonize.measure.figures import Durations


@given(st.lists(st.floats(1e-3, 86_400), min_size=100, max_size=100), st.integers(1, 100))
def test_a_percentile_is_exact_to_three_digits(times, percent):
    durations = Durations()
    for seconds in times:
        durations.add(seconds)

    assert len(durations) == 100
    assert durations.percentile(percent) == pytest.approx(sorted(times)[percent - 1], rel=1e-3)


def test_memory_does_not_grow_with_the_number_of_times():
    durations = Durations()
    for step in range(50_000):
        durations.add(1 + step / 50_000)

    assert len(list(durations.counts())) == 1001
