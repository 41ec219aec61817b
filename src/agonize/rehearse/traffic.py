"""The players of a rehearsal: their requests, their matches, and who tries each server."""

import copy
import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypedDict

import msgspec

from agonize.cluster.endpoint import Route
from agonize.cluster.kube import Json
from agonize.errors import BadInput, Inconclusive
from agonize.history.events import Event, GameServerSeen
from agonize.load.arrivals import Arrivals
from agonize.load.bot import Bot, require_runnable
from agonize.load.handle import Load
from agonize.load.matches import Afterwards, MatchPlan
from agonize.load.messages import PLACEHOLDER
from agonize.load.players import Players, Probe
from agonize.load.stress import Stress
from agonize.measure.matches import Matches
from agonize.measure.misuse import MisuseMeter
from agonize.measure.seats import SeatMeter
from agonize.model.allocation.messages import Request
from agonize.model.allocation.sessions import Sessions, sessions_in
from agonize.model.states import IN_SERVICE
from agonize.rehearse.answers import losses_in_words, misuses_in_words
from agonize.rehearse.studio_fleet import StudioFleet
from agonize.report.words import counted
from agonize.scenario.workspace import GameFailed, WaitFailed

__tracebackhide__ = True

MOST_BOTS = 50
# What a load may last beyond the rehearsal's own time. It is stopped when that ends.
MARGIN = 600.0
SESSIONS_UNDER_A_LOCK = 4
_MOST_PROBES = 200
_ECHO = b'{"id":"probe","do":"echo","text":""}\n'
# Under `then="game"` a match has no known end, and so its bot gets this many of the least length.
_LENGTHS_FOR_A_BOT = 10
# Where matches are many, some are always between two servers.
_NEAR_ENOUGH = 0.98
_FILL_SLACK = 15.0
# A match that is undone at once takes this long to show it.
_AFTERMATH = 3.0


class PlayerOptions(TypedDict, total=False):
    probe: bytes | str | None
    player: str | Sequence[str] | None
    max_players: int
    sessions: int


def require_playable(then: Afterwards, options: PlayerOptions, builtin: bool, simulated: bool) -> None:
    if then == "game" and (builtin or simulated):
        raise BadInput("--then game needs your own game to run, so it goes with neither --game builtin nor --simulate.")
    given = [name for name in ("probe", "player") if options.get(name) is not None]
    if len(given) > 1:
        raise BadInput("Give either --probe or --player.")
    if given and simulated:
        raise BadInput(f"--{given[0]} needs a game that runs, and none does on simulated nodes.")
    if (command := options.get("player")) is not None:
        require_runnable(_words_of(command))


def _words_of(command: str | Sequence[str]) -> list[str]:
    try:
        return shlex.split(command) if isinstance(command, str) else list(map(str, command))
    except ValueError as error:
        raise BadInput(f"--player cannot be split into words: {error}.") from None


class Traffic:
    """Make it before the Fleet starts, since a game's first calls count too."""

    def __init__(
        self, studio: StudioFleet, stress: Stress, match_length: float, then: Afterwards, options: PlayerOptions
    ) -> None:
        self.studio, self.match_length, self.then = studio, match_length, then
        self._workspace, self._stress, self._options = studio.workspace, stress, options
        self.is_own_game = studio.is_own_game
        require_playable(then, options, not self.is_own_game, bool(self._workspace.simulated))
        self.matches, self.misuse = Matches(match_length), MisuseMeter(match_length)
        self.accounted_until = 0.0  # matches lost before then have been reported
        self.has_own_players = any(options.get(name) is not None for name in ("probe", "player"))
        self.players = self._players()
        self._each = 1  # players on a full server
        self.seats: SeatMeter | None = None
        self._workspace.activities.enter_context(self._workspace.recorder.listening(self._observe))

    @property
    def spec(self) -> Json:
        return _for_distinct_players(self.studio.allocation)

    @property
    def request(self) -> Request:
        return msgspec.convert(self.spec, Request)

    @property
    def sessions(self) -> Sessions | None:
        return sessions_in(self.request)

    @property
    def _under_a_lock(self) -> int:
        return self._options.get("sessions") or SESSIONS_UNDER_A_LOCK

    def start(
        self, arrivals: Arrivals, name: str | None = None, route: Route = "kubernetes", most: float = math.inf
    ) -> Load:
        """If the game ends its own matches, which may be long, no more than `most` players are in them at once."""
        workspace, sessions = self._workspace, self.sessions
        if sessions and sessions.seats:
            with workspace.recorder.changed:
                self.seats = SeatMeter(sessions.seats, workspace.recorder.now(), self.studio.servers())
        workspace.findings.changes += self._changes(sessions)
        plan = MatchPlan(self.match_length, self.then, self.players, None if self.is_own_game else self._under_a_lock)
        if self.then == "game" and most < math.inf:
            plan = replace(plan, room=lambda: most - self._playing())
        return self._stress.play(arrivals, self.spec, plan, name, route)

    def fill(self, allocated: float, seconds: float) -> tuple[Load, str]:
        """Keep that percentage of the servers in matches for so long. Returns once they are, with that in words."""
        size = self.studio.size()
        wanted = max(round(size * allocated / 100), allocated > 0)
        each = self._each = self._players_on_a_server() if wanted > 1 else 1
        # The last server is half full, so that one player more or less does not change the number in use.
        playing = (wanted - 1) * each + math.ceil(each / 2) if wanted else 0
        # At this rate the first match ends as the last begins, so their ends are spread evenly.
        arrivals = Arrivals.constant(playing / self.match_length, 2 * self.match_length + _FILL_SLACK + seconds)
        load = self.start(arrivals, most=playing)
        most = 0

        def is_full() -> bool:
            nonlocal most
            most = max(most, sum(each.status.state == "Allocated" for each in self.studio.servers()))
            return most >= _NEAR_ENOUGH * wanted

        if not self._workspace.recorder.wait_for(is_full, 2 * self.match_length + _FILL_SLACK):
            self.finish(load.stop())
            shortfall = f"At most {most} of {counted(size, 'server')} were in matches, not {wanted}."
            if lost := self._workspace.read(lambda: self.matches.lost_since(0)):
                self._workspace.findings.answers += [losses_in_words(self.matches, lost), *self.misuses_in_words()]
                raise (GameFailed if self.is_own_game else WaitFailed)(f"{shortfall} Matches were lost as they began.")
            raise Inconclusive(f"{shortfall} {next(self.doubts(), 'Try a longer --match-length, or a smaller share.')}")
        return load, f"{most} of {counted(size, 'server')} in matches"

    def finish(self, load: Load) -> None:
        """Wait for every answer, and for what became of the last players."""
        load.answered()
        if self.is_own_game:
            self._workspace.recorder.wait_for(lambda: False, min(_AFTERMATH, self.match_length))
        if self.players:
            self.players.close()

    def misuses_in_words(self) -> list[str]:
        objection = self._workspace.objection_to_the_tap if self.is_own_game else None
        return self._workspace.read(lambda: list(misuses_in_words(self.misuse, objection))) * self.is_own_game

    def doubts(self) -> Iterator[str]:
        """What was asked for, and did not come about."""
        sessions, seats, players = self.sessions, self.seats, self.players
        if players and players.faults:
            yield f"{counted(len(players.faults), 'player')} tried no server: {players.faults[0]}."
        if players and players.left_out:
            advice = "Raise --max-players." if self._options.get("player") else "Lower the rate."
            yield f"{players.left_out} matches had no player, since {players.most} were busy. {advice}"
        if self.is_own_game and sessions and seats and sessions.kept_by_the_game and not seats.were_taken:
            yield f"The game never added to its {seats.seats}, so no server filled. Give --player, or --game builtin."
        if self.then == "game" and not (
            self.matches.ended_by_games or self.matches.troubled or (seats and seats.were_freed)
        ):
            yield "The game ended no match by itself. Give it more time, or --player if it waits for players."
        if self.studio.fit.own_cluster:
            for obstacle in [each for each in self.studio.failures() if each.kind == "no room"][:1]:
                yield f"This machine could not hold every server that was wanted: {obstacle}. Give --replicas."

    def _playing(self) -> float:
        if self.seats:
            return self.seats.used.last / abs(self.seats.seats.step)
        in_matches = sum(each.status.state == "Allocated" for each in self.studio.servers())
        return (in_matches - 1) * self._each + 1 if in_matches else 0

    def _observe(self, event: Event) -> None:
        self.matches.observe(event)
        if self.is_own_game:
            self.misuse.observe(event)
        if self.seats and isinstance(event, GameServerSeen):
            self.seats.observe(event)

    def _players(self) -> Players | None:
        workspace, probe, command = self._workspace, self._options.get("probe"), self._options.get("player")
        if command is not None:
            limit = self.match_length * (_LENGTHS_FOR_A_BOT if self.then == "game" else 1)
            bot = Bot(_words_of(command), limit, workspace.cluster.connect)
            players = Players(workspace.recorder, bot, self._options.get("max_players") or MOST_BOTS)
        elif probe is not None or self.studio.takes_commands:
            message = _ECHO if probe is None else probe.encode() if isinstance(probe, str) else probe
            players = Players(workspace.recorder, Probe(message), _MOST_PROBES)
        else:
            return None
        workspace.activities.callback(players.close)
        return players

    def _players_on_a_server(self) -> int:
        if (sessions := self.sessions) is None:
            return 1
        servers = [each for each in self._workspace.read(self.studio.servers) if each.status.state in IN_SERVICE]
        if (players := sessions.players_on(servers[0], self._under_a_lock)) is None:
            raise Inconclusive(
                "The allocation takes an Allocated server however full it is, so only one would ever be in use. "
                "Give that selector a minAvailable, or a label that the allocation changes."
            )
        return players

    def _changes(self, sessions: Sessions | None) -> Iterator[str]:
        if self.spec != self.studio.allocation:
            yield "Each request adds a value of its own to the lists, as a distinct player would"
        if sessions and not self.is_own_game:
            if sessions.kept_by_the_game:
                yield f"agonize changes the {sessions.kept_by_the_game} as players come and go, as your game would"
            if sessions.unlocked:
                limit = f"while a server has fewer than {counted(self._under_a_lock, 'session')} (--sessions)"
                yield f"agonize unlocks {', '.join(sessions.unlocked)}, as your game would, {limit}"


def _for_distinct_players(spec: Json) -> Json:
    """Each value that it adds to a list gets the request's own id, also where a selector looks for that value."""
    spec = copy.deepcopy(spec)
    for name, action in (spec.get("lists") or {}).items():
        own = {each: f"{each}-{PLACEHOLDER}" for each in action.get("addValues") or ()}
        action |= {"addValues": list(own.values())} if own else {}
        for selector in (*(spec.get("selectors") or ()), *(spec.get("preferred") or ()), spec.get("required") or {}):
            if (wanted := (selector.get("lists") or {}).get(name)) and wanted.get("containsValue") in own:
                wanted["containsValue"] = own[wanted["containsValue"]]
    return spec
