from unittest.mock import Mock

import pytest
from history_builder import history, server

from agonize.load.matches import Matches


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
