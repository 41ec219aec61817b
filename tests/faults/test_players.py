"""The players who tell when a match stops answering."""

import io
import time
from unittest.mock import MagicMock

import pytest
from fault_rig import eventually
from fault_rig import rig as rig

from agonize.errors import RelayDown
from agonize.history.events import Invoked, MatchHeard


class Port:
    """Every game's host port. It answers unless it is given an `error`."""

    def __init__(self):
        self.error, self.calls = None, 0

    def __call__(self, address, port, transport, timeout):
        self.calls += 1
        if error := self.error:
            raise error
        line = MagicMock()
        line.__enter__.return_value.makefile.return_value = io.BytesIO(b"{}\n")
        return line

    def meet(self, error):
        """Return once a player has met this several times."""
        self.error, enough = error, self.calls + 4
        assert eventually(lambda: self.calls >= enough)

    def is_left_alone(self):
        time.sleep(0.02)
        before = self.calls
        time.sleep(0.03)
        return self.calls <= before + 1


@pytest.fixture
def port(rig):
    rig.cluster.connect = Port()
    return rig.cluster.connect


def heard(rig):
    return [(each.server.name, each.answers) for each in rig.events(MatchHeard)]


@pytest.mark.parametrize("allocated_first", [False, True])
def test_only_the_beginning_and_the_end_of_a_silence_are_recorded(rig, port, allocated_first):
    if allocated_first:
        rig.server("a", "Allocated")
    rig.chaos()
    if not allocated_first:
        rig.server("a", "Allocated")

    for error in (None, TimeoutError(), None):
        port.meet(error)

    assert heard(rig) == [("a", False), ("a", True)]
    assert rig.events(Invoked) == []


def test_match_has_one_player_however_often_its_server_changes(rig, port):
    rig.chaos()
    for _ in range(3):
        rig.server("a", "Allocated")

    for _ in range(3):
        port.meet(TimeoutError())

    assert heard(rig) == [("a", False)]


def test_relay_that_is_down_says_nothing_about_the_game(rig, port):
    rig.chaos()
    rig.server("a", "Allocated")

    port.meet(RelayDown("no relay"))
    assert heard(rig) == []

    port.meet(TimeoutError())
    port.meet(RelayDown("no relay"))
    assert heard(rig) == [("a", False)]


@pytest.mark.parametrize(
    ("state", "ours", "simulated"), [("Ready", True, 0), ("Allocated", False, 0), ("Allocated", True, 10)]
)
def test_idle_foreign_or_simulated_game_gets_no_player(rig, port, state, ours, simulated):
    rig.workspace.simulated = simulated
    rig.chaos()

    rig.server("a", state, ours=ours)
    time.sleep(0.03)

    assert (port.calls, heard(rig)) == (0, [])


@pytest.mark.parametrize("end", [lambda rig: rig.server("a", "Shutdown"), lambda rig: rig.end_the_test()])
def test_player_leaves_with_the_match_or_the_test_and_reports_no_silence(rig, port, end):
    rig.chaos()
    rig.server("a", "Allocated")
    port.meet(None)

    end(rig)
    port.error = TimeoutError()

    assert port.is_left_alone()
    assert heard(rig) == []
