import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agonize.measure.scaling import Series, greatest_error, longest_lag


def series(*steps):
    made = Series(0)
    for time, value in steps:
        made.set(time, value)
    return made


def climbing(delay):
    return series(*((10 + second + delay, second) for second in range(1, 301)))


@pytest.mark.parametrize(
    ("reported", "truth", "lag", "error"),
    [
        pytest.param(climbing(0), climbing(0), 0, 0, id="in step"),
        pytest.param(climbing(2), climbing(0), 2, 2, id="never right, and never far behind"),
        pytest.param(climbing(120), climbing(0), 120, 120, id="always changing, and two minutes behind"),
        pytest.param(series((130, 5)), series((10, 5)), 120, 5, id="late, then right"),
        pytest.param(series((12, 3), (13, 10)), series((10, 10)), 3, 10, id="a number that the truth jumped over"),
        pytest.param(series((10, 5), (400, 0)), series((10, 5), (401, 0)), 1, 5, id="its watch is ahead"),
        pytest.param(series((10, 7), (30, 0)), series(), 20, 7, id="never true"),
        pytest.param(series(), series((10, 10), (180, 0)), 170, 10, id="frozen while the truth left and came back"),
    ],
)
def test_lag_and_error(reported, truth, lag, error):
    assert (longest_lag(reported, truth, 500), greatest_error(reported, truth, 500)) == (lag, error)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 20), st.integers(0, 6)), max_size=12), st.integers(0, 30))
def test_a_delayed_copy_never_lags_by_more_than_its_delay(steps, delay):
    timed = [(sum(gap for gap, _ in steps[: index + 1]), value) for index, (_, value) in enumerate(steps)]

    assert longest_lag(series(*((time + delay, value) for time, value in timed)), series(*timed), 400) <= delay
