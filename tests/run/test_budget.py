import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agonize.run.sharing import PodBudget


def claims_in_the_background(budget, pods):
    got = threading.Event()

    def claim():
        with budget.claim(pods):
            got.set()

    threading.Thread(target=claim, daemon=True).start()
    return got


@pytest.mark.parametrize(("held", "wanted"), [(3, 2), (0, 4), (4, 0), (99, 1), (1, 99)])
def test_claim_that_does_not_fit_waits_for_the_one_before(tmp_path, held, wanted):
    budget = PodBudget(tmp_path, 4)

    with budget.claim(held):
        got = claims_in_the_background(budget, wanted)
        assert not got.wait(0.2)

    assert got.wait(30)


def test_claims_that_fit_run_together(tmp_path):
    budget = PodBudget(tmp_path, 4)

    with budget.claim(3):
        assert claims_in_the_background(budget, 1).wait(30)


def test_contending_claims_all_get_through_within_the_budget(tmp_path):
    budget, holding, totals = PodBudget(tmp_path, 5), [], []

    def claim(pods):
        with budget.claim(pods):
            holding.append(pods)
            threading.Event().wait(0.01)
            totals.append(sum(holding))
            holding.remove(pods)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(claim, [3, 3, 1, 5, 2, 4] * 3))

    assert len(totals) == 18
    assert max(totals) == 5
