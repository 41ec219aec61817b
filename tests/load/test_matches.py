"""What the harness writes as players come and go. Its timers are fired by hand."""

import threading
from unittest.mock import Mock

import msgspec
import pytest
from history_builder import history, server

from agonize.history.events import GameServerSeen
from agonize.load import matches
from agonize.load.matches import MatchKeeper, MatchPlan
from agonize.model.allocation.messages import Request
from agonize.model.allocation.sessions import sessions_in
from agonize.record.world import World

LOCK = "agones.dev/sdk-open"
SHARED = {"gameServerState": "Allocated"}
BY_COUNTER = {"selectors": [SHARED, {}], "counters": {"seats": {"action": "Increment", "amount": 1}}}
BY_LIST = {"selectors": [SHARED, {}], "lists": {"seats": {"addValues": ["x"]}}}
BY_THE_GAME = {"selectors": [SHARED | {"counters": {"seats": {"minAvailable": 1}}}, {}]}
BY_LOCK = {"selectors": [SHARED | {"matchLabels": {LOCK: "true"}}, {}], "metadata": {"labels": {LOCK: "false"}}}


def sessions(spec):
    return sessions_in(msgspec.convert(spec, Request))


def seats(count, capacity=2):
    return {"counters": {"seats": {"count": count, "capacity": capacity}}}


class Timers(list):
    def __init__(self, *_):
        self.add = self.append


class Keeper:
    def __init__(self, monkeypatch, spec, then="ready", dead=()):
        self.written, self.world, self.turned_away = [], World(), []
        recorder = Mock(changed=threading.Condition(), wait_for=lambda reached, _: reached())
        recorder.in_background, recorder.record = lambda _, work: work(), self.turned_away.append
        workspace = Mock(world=self.world, recorder=recorder, read=lambda reader: reader())
        monkeypatch.setattr(matches, "TaskQueue", Timers)
        monkeypatch.setattr(matches, "write_as_sidecar", lambda _, each, change: self.written.append(change(each.view)))
        self.keeper = MatchKeeper(workspace, "load1-", MatchPlan(1, then, sessions=2), sessions(spec), dead)

    def sees(self, *steps):
        for event in (each for each in history(*steps) if isinstance(each, GameServerSeen)):
            self.world.apply(event, b"{}")
            self.keeper.observe(event)
        return self

    def ends(self):
        self.keeper.ends.pop(0)()
        return self.written.pop()

    def joins(self):
        self.keeper._joins.pop(0)()
        return self.written.pop()


@pytest.fixture
def keeper(monkeypatch):
    return lambda *arguments, **options: Keeper(monkeypatch, *arguments, **options)


def test_the_timer_of_one_match_never_ends_a_later_one(keeper):
    game = keeper({}).sees(server("Allocated", op="load1-1"), server("Ready", op="load1-1"))
    game.sees(server("Allocated", op="load1-2"))

    assert [game.ends(), game.ends()] == [{}, {"status": {"state": "RequestReady"}}]


def test_nothing_is_written_for_a_dead_game_or_one_that_ends_its_own_matches(keeper):
    assert keeper({}, dead=["a"]).sees(server("Allocated", op="load1-1")).ends() == {}
    assert keeper({}, "game").sees(server("Allocated", op="load1-1")).keeper.ends == []


def test_each_session_gives_its_seat_back_and_the_last_ends_the_match(keeper):
    game = keeper(BY_COUNTER, "shutdown")
    game.sees(server("Allocated", op="load1-1", **seats(4, 8)), server("Allocated", op="load1-2", **seats(5, 8)))

    assert game.ends() == {"status": {"counters": {"seats": {"count": 4}}}}
    game.sees(server("Allocated", op="load1-2", **seats(4, 8)))
    assert game.ends() == {"status": {"counters": {"seats": {"count": 3}}, "state": "Shutdown"}}


def test_a_server_with_somebody_elses_session_goes_on(keeper):
    game = keeper(BY_COUNTER).sees(server("Allocated", op="op-1", **seats(1)))
    game.sees(server("Allocated", op="load1-1", **seats(2)))

    assert game.ends() == {"status": {"counters": {"seats": {"count": 1}}}}


def test_a_player_who_found_no_seat_is_turned_away_and_frees_none(keeper):
    game = keeper(BY_COUNTER).sees(server("Allocated", op="op-1", **seats(2)))
    game.sees(server("Allocated", op="load1-1", **seats(2)))

    assert (game.ends(), [each.reason for each in game.turned_away]) == ({}, ["its server was full"])


def test_a_player_takes_only_their_own_value_out_of_a_list(keeper):
    held = {"seats": {"capacity": 9, "values": ["host", "x-load1-1", "x-load1-2"]}}
    game = keeper(BY_LIST).sees(*(server("Allocated", op=f"load1-{each}", lists=held) for each in (1, 2)))

    assert game.ends() == {"status": {"lists": {"seats": {"values": ["host", "x-load1-2"]}}}}


def test_the_games_own_counting_is_played(keeper):
    game = keeper(BY_THE_GAME).sees(*(server("Allocated", op=f"load1-{each}", **seats(1)) for each in (1, 2)))

    assert game.joins() == {"status": {"counters": {"seats": {"count": 2}}}}
    game.sees(server("Allocated", op="load1-2", **seats(2)))
    assert (game.joins(), len(game.turned_away)) == ({}, 1)
    assert game.ends() == {"status": {"counters": {"seats": {"count": 1}}}}


def test_a_label_lock_opens_while_there_is_room(keeper):
    opened = {"metadata": {"labels": {LOCK: "true"}}}
    game = keeper(BY_LOCK).sees(server("Allocated", op="load1-1", labels={LOCK: "false"}))

    assert game.joins() == opened
    game.sees(server("Allocated", op="load1-2", labels={LOCK: "false"}))
    assert [game.joins(), game.ends()] == [{}, opened]


def test_a_seat_that_the_allocation_took_is_given_back_under_a_lock_too(keeper):
    game = keeper(BY_LOCK | {"counters": BY_COUNTER["counters"]}).sees(server("Allocated", op="load1-1", **seats(1)))

    game.joins()

    assert game.ends()["status"]["counters"] == {"seats": {"count": 0}}


ROOM = SHARED | {"counters": {"seats": {"minAvailable": 1}}}


@pytest.mark.parametrize(
    ("spec", "players"),
    [
        (BY_COUNTER | {"selectors": [ROOM, {}]}, 6),
        (BY_COUNTER | {"selectors": [{}, ROOM]}, 1),
        (BY_COUNTER, None),
        ({"selectors": [ROOM, {}], "counters": {"seats": {"action": "Increment", "amount": 3}}}, 2),
        (BY_LIST | {"selectors": [SHARED | {"lists": {"seats": {"minAvailable": 2}}}, {}]}, 4),
        (BY_THE_GAME, 6),
        (BY_LOCK, 3),
    ],
)
def test_how_many_players_a_server_takes_before_the_next_is_needed(spec, players):
    *_, seen, _ = history(server("Ready", **seats(0, 6), lists={"seats": {"capacity": 5}}))

    assert sessions(spec).players_on(seen.object, unstated=3) == players
