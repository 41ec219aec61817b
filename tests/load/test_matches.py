from unittest.mock import Mock

import pytest
from history_builder import history, server

from agonize.load.handle import Matches


@pytest.mark.parametrize(
    ("state", "count", "session", "written"),
    [
        ("Allocated", 4, None, {"state": "RequestReady"}),
        ("Ready", 4, None, {}),
        ("Allocated", 4, ("seats", 1), {"counters": {"seats": {"count": 3}}}),
        ("Allocated", 4, ("seats", 4), {"counters": {"seats": {"count": 0}}, "state": "RequestReady"}),
    ],
)
def test_end_of_a_match_undoes_what_its_allocation_did(state, count, session, written):
    *_, seen, _ = history(server(state, counters={"seats": {"count": count, "capacity": 8}}))

    assert Matches(Mock(), "load1-", 1, "ready", session)._after_match(seen.object) == written


def test_last_session_ends_the_match_on_a_counter_that_did_not_start_at_zero():
    *_, seen, _ = history(server("Allocated", op="load1-1", counters={"seats": {"count": 3, "capacity": 8}}))
    matches = Matches(Mock(), "load1-", 1, "shutdown", ("seats", 1))

    matches.observe(seen)

    assert matches._after_match(seen.object) == {"counters": {"seats": {"count": 2}}, "state": "Shutdown"}
