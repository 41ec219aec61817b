"""Matches outlive an upgrade of Agones in place, and its rollback."""

import pytest

from agonize import Release

pytestmark = [
    pytest.mark.alone,
    pytest.mark.disruptive,
    pytest.mark.component("gameservers", "fleets", "allocation", "sdk"),
]


@pytest.mark.replicated
@pytest.mark.time_limit(900)
def test_upgrade_and_rollback_under_load(rehearsal):
    if not rehearsal.upgrade_from:
        pytest.skip("it needs an older Agones: give --upgrade-from")

    figures = rehearsal.upgrade(start=Release(rehearsal.upgrade_from), rollback=True)

    assert figures["upgrade.lost"] == figures["rollback.lost"] == 0
