import random
import statistics
from collections import Counter
from itertools import pairwise

import pytest

from agonize import Arrivals
from agonize.errors import BadInput
from agonize.load.options import stress_conditions
from agonize.load.stress import highest_rate
from agonize.settings import Settings


def times(arrivals, seed=1):
    return list(arrivals.times(random.Random(seed)))


@pytest.mark.parametrize(
    ("arrivals", "each_second"),
    [
        (Arrivals.constant(10, 3), [10, 10, 10]),
        (Arrivals.ramp(0, 60, 3), [10, 30, 50]),
        (Arrivals.ramp(60, 0, 3), [50, 30, 10]),
        (Arrivals.spike(5, peak=50, seconds=3), [5, 50, 5]),
        (Arrivals.constant(0, 1) + Arrivals.constant(3, 1), [0, 3]),
    ],
)
def test_shapes(arrivals, each_second):
    due = times(arrivals)
    counts = Counter(int(time + 1e-6) for time in due)

    assert due == sorted(due)
    assert ([counts[second] for second in range(len(each_second))], len(due)) == (each_second, sum(each_second))
    assert arrivals.seconds == len(each_second)


def test_poisson_gaps_are_exponential_and_follow_the_seed():
    arrivals = Arrivals.poisson(100, 100)
    gaps = [later - earlier for earlier, later in pairwise(times(arrivals))]

    assert (statistics.mean(gaps), statistics.stdev(gaps)) == pytest.approx((0.01, 0.01), rel=0.05)
    assert times(arrivals) == times(arrivals) != times(arrivals, seed=2)


@pytest.mark.parametrize(("rate", "seconds"), [(-1, 1), (1e6, 1), (1, 0), (1, float("inf")), (float("nan"), 1)])
def test_load_without_bounds_is_refused(rate, seconds):
    with pytest.raises(ValueError, match="a load"):
        Arrivals.constant(rate, seconds)


@pytest.mark.parametrize(
    "text",
    [
        "1s,2,500\n0m0.5s,1,250",
        "\ufeff# Duration,clients,interval\r\n\r\n 1s , 2 ,\t500 \r\n500ms,1,250 # calm\r\n\r\n",
        "1s,2,500\r500ms,1,250\r",
    ],
    ids=["clean", "as saved on Windows", "carriage returns"],
)
def test_profile_has_every_client_send_at_each_interval(tmp_path, text):
    (tmp_path / "profile.txt").write_bytes(text.encode())

    assert times(Arrivals.from_file(tmp_path / "profile.txt")) == [0, 0, 0.5, 0.5, 1, 1.25]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"# one\n\n10m,10", r"profile.txt:3: '10m,10' has 2 of the 3 fields"),
        (b"1s,1,1\r\n10,10,500", r"profile.txt:2: '10' is no duration"),
        (b"10mm,10,500", r":1: '10mm' is no duration"),
        (b"-1s,10,500", r":1: '-1s' is no duration"),
        (b"0s,10,500", r":1: a load lasts over 0 s"),
        (b"1s,ten,500", r":1: 'ten' is no whole number of clients"),
        (b"1s,10,0", r":1: '0' is no whole number of ms from 1 up"),
        (b"1s,1000,1", r":1: a load has 0 to 100,000 requests a second"),
        (b"100h,1,500\n100h,1,500", "lasts over the limit of 7 days"),
        (b"# nothing\n1s,0,500", "asks for no request"),
        ("1s,1,500".encode("utf-16"), "is not UTF-8"),
        pytest.param(b"#" * 2**21, "over the limit of 1 MiB", id="huge"),
    ],
)
def test_bad_profile_is_refused_with_its_line(tmp_path, content, says):
    (tmp_path / "profile.txt").write_bytes(content)

    with pytest.raises(BadInput, match=says):
        Arrivals.from_file(tmp_path / "profile.txt")


@pytest.mark.parametrize("capacity", [1, 7, 20, 95, 3000])
def test_search_ends_within_a_fifth_below_the_capacity(capacity):
    assert 0.8 * capacity <= highest_rate(lambda rate: rate <= capacity, first=20) <= capacity


def test_search_is_bounded_at_both_ends():
    assert highest_rate(lambda rate: False, first=20) == 0
    assert highest_rate(lambda rate: True, first=20, limit=100) == 100


def test_a_profile_has_the_digest_that_stored_baselines_know_it_by():
    assert stress_conditions(Settings())["load-profile"] == "fd7ec5b0"
