"""How long the harness's own requests are remembered."""

import pytest
from fleet_builder import scale
from history_builder import complete, delete, deleted, fleet, history, server_set, wait

from agonize.checks.judge import Judge

SCALED = scale(1), complete("scale")


def remembered(*steps):
    running = Judge([])
    for event in history(*steps):
        running.observe(event)
    return len(running.view.intents.aimed_at("Fleet", "demo", "fleet"))


@pytest.mark.parametrize(
    ("steps", "count"),
    [
        pytest.param((*SCALED, wait(500), *SCALED), 2, id="a recent patch"),
        pytest.param((*SCALED, wait(700), *SCALED), 1, id="an old one"),
        pytest.param((scale(1) | {"operation": "open"}, wait(700), *SCALED), 2, id="an old one without an answer"),
        pytest.param((delete("Fleet", "fleet"), complete("delete"), wait(700), *SCALED), 2, id="a deletion"),
    ],
)
def test_only_old_patches_of_a_fleet_are_forgotten(steps, count):
    assert remembered(fleet(), *steps) == count


def test_the_deletion_of_an_owner_is_kept_until_many_more_have_gone(monkeypatch):
    monkeypatch.setattr("agonize.model.intents._OWNERS_KEPT", 1)
    gone = fleet(), delete("Fleet", "fleet"), deleted(fleet()), wait(700)

    assert remembered(*gone) == 1
    assert remembered(*gone, server_set(), delete("GameServerSet", "set"), deleted(server_set())) == 0
