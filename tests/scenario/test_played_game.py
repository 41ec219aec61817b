"""The game of a simulated server, against an API server that is a mock."""

import json
from contextlib import closing
from unittest.mock import Mock

import pytest

from agonize import GameServer, GameSilent
from agonize.cluster.kube import ApiError
from agonize.cluster.simulated.nodes import placement
from agonize.history.events import FORMAT, Completed, Header
from agonize.history.file import read_history
from agonize.record.recorder import Recorder
from agonize.scenario.template import server_template
from agonize.scenario.workspace import Workspace


def version(number, count, state="Allocated"):
    status = {"state": state, "counters": {"seats": {"count": count, "capacity": 8}}}
    return {"metadata": {"name": "a", "uid": "a", "resourceVersion": str(number)}, "status": status}


@pytest.fixture
def kube():
    return Mock()


@pytest.fixture
def game(tmp_path, kube):
    with closing(Recorder(None, tmp_path / "history.jsonl", Header(FORMAT, "test", 0), checks=())) as recorder:
        recorder.changed_object("gameserver", "added", version(1, count=2))
        yield GameServer(Workspace(None, kube, "test", recorder, simulated=100), recorder.world.server("a")).game


def test_write_that_loses_a_race_is_worked_out_again_and_both_tries_are_recorded(tmp_path, kube, game):
    kube.patch.side_effect = [ApiError(409, "modified"), version(3, count=4)]
    kube.read.return_value = json.dumps(version(2, count=5))

    game.count("seats", -1)

    assert [call.args[1] for call in kube.patch.call_args_list] == [
        {"metadata": {"resourceVersion": number}, "status": {"counters": {"seats": {"count": count}}}}
        for number, count in (("1", 1), ("2", 4))
    ]
    history = read_history(tmp_path / "history.jsonl", warn=print)
    assert [each.outcome for each in history if isinstance(each, Completed)] == ["failed", "ok"]


def test_server_that_was_shut_down_meanwhile_is_left_so(kube, game):
    kube.patch.side_effect = ApiError(409, "modified")
    kube.read.return_value = json.dumps(version(2, count=2, state="Shutdown"))

    game.ready()

    assert kube.patch.call_count == 1


def test_what_needs_a_running_game_says_so(game):
    with pytest.raises(GameSilent, match="no game runs"):
        game.echo("anybody?")
    with pytest.raises(GameSilent, match="no game runs"):
        game.set_label("a", "b")
    with pytest.raises(TypeError, match="ready_after needs a game that runs"):
        server_template({"ready_after": 1}, "python", placement("test"))
