"""Draws what a game does: every call of the REST SDK, alone or in bursts, and every way to misbehave."""

from collections.abc import Callable
from functools import partial
from typing import Any

from agonize.fuzz.draw.draft import Draft, Move
from agonize.fuzz.draw.servers import VALUES
from agonize.history.objects import LARGEST_LIST
from agonize.program.steps.matches import MOST_CALLS, GameDoes, Sdk, SdkCall

_LARGEST_COUNT = 2**63 - 1
_LONGEST_BURST = 6
_SERVERS_IN_A_DATAGRAM = 25


def _amount(draft: Draft, topic: str, largest: int) -> int:
    chance = draft.chance
    return (
        chance.of((-1, largest))
        if chance.seldom("amounts at their bounds") and chance.one_in(3)
        else chance.small(topic)
    )


def _state_call(draft: Draft) -> SdkCall:
    chance = draft.chance
    route = "/shutdown" if chance.one_in(100) else chance.among("state call", ("/ready", "/allocate", "/reserve"))
    return SdkCall("POST", route, {"seconds": chance.small("reservation")} if route == "/reserve" else {})


def _metadata_call(draft: Draft) -> SdkCall:
    chance = draft.chance
    pair = {"key": chance.name("key"), "value": chance.name("value")}
    return SdkCall("PUT", f"/metadata/{chance.among('metadata', ('label', 'annotation'))}", pair)


def _counter_call(draft: Draft) -> SdkCall:
    chance, path = draft.chance, f"/v1beta1/counters/{draft.counter()}"
    field = chance.among("counter call", ("", "countDiff", "count", "capacity"))
    amount = _amount(draft, field, _LARGEST_COUNT)
    if field == "countDiff":
        amount = (amount or 1) * chance.of((1, -1))
    return SdkCall("PATCH", path, {field: amount}) if field else SdkCall("GET", path)


def _list_call(draft: Draft) -> SdkCall:
    chance, path = draft.chance, f"/v1beta1/lists/{draft.value_list()}"
    verb = chance.among("list call", ("get", "addValue", "removeValue", "update"))
    if verb == "update":
        fields = {"capacity": _amount(draft, "list capacity", LARGEST_LIST), "values": chance.some_of(VALUES)}
        return SdkCall("PATCH", path, {name: fields[name] for name in chance.some_of(list(fields))})
    if verb == "get":
        return SdkCall("GET", path)
    return SdkCall("POST", f"{path}:{verb}", {"value": chance.among("list value", VALUES)})


def _player_call(draft: Draft) -> SdkCall:
    chance, player = draft.chance, draft.chance.among("player", VALUES)
    calls = [
        *(SdkCall("POST", f"/alpha/player/{verb}", {"playerID": player}) for verb in ("connect", "disconnect")),
        SdkCall("PUT", "/alpha/player/capacity", {"count": chance.small("player capacity")}),
        SdkCall("GET", f"/alpha/player/{chance.of(('capacity', 'count', 'connected', f'connected/{player}'))}"),
    ]
    return chance.among("player call", calls)


_CALLS: dict[str, tuple[Callable[[Draft], SdkCall], Callable[[Draft], object]]] = {
    "state": (_state_call, lambda draft: True),
    "metadata": (_metadata_call, lambda draft: True),
    "counter": (_counter_call, lambda draft: draft.counters),
    "list": (_list_call, lambda draft: draft.lists),
    "player": (_player_call, lambda draft: draft.has_gate("PlayerTracking")),
    "read": (lambda draft: SdkCall("GET", "/gameserver"), lambda draft: True),
}


def _possible_calls(draft: Draft) -> list[Callable[[Draft], SdkCall]]:
    return [each for each, applies in _CALLS.values() if applies(draft)]


def _aim(draft: Draft) -> dict[str, Any]:
    position = draft.position(games := draft.scope.servers(with_game=True))
    return {"server": position, "member": draft.member(games, position)}


def _single(call: Callable[[Draft], SdkCall], draft: Draft) -> Sdk:
    return Sdk([call(draft)], **_aim(draft))


def _burst(call: Callable[[Draft], SdkCall] | None, draft: Draft) -> Sdk:
    """Of one kind of call, or of several."""
    chance, kinds = draft.chance, _possible_calls(draft)
    calls = [(call or chance.among("burst", kinds))(draft) for _ in range(chance.between(2, _LONGEST_BURST))]
    return Sdk(calls, at_once=chance.seldom("calls at once"), **_aim(draft))


def _loop(draft: Draft) -> Sdk:
    """Any call, again and again. The model of a batch could not follow as many writes as reads."""
    call = draft.chance.among("loop", _possible_calls(draft))(draft)
    reads = _SERVERS_IN_A_DATAGRAM if call.path == "/gameserver" else MOST_CALLS
    return Sdk([call], reads if call.method == "GET" else _LONGEST_BURST, **_aim(draft))


def _watch(draft: Draft) -> GameDoes:
    return GameDoes("watch-websocket" if draft.chance.sometimes("websocket") else "watch", **_aim(draft))


def _exit(draft: Draft) -> GameDoes:
    return GameDoes("exit", code=draft.chance.between(0, 1), **_aim(draft))


def _skip_pings(draft: Draft) -> GameDoes:
    return GameDoes("skip-pings", seconds=draft.chance.small("silence"), **_aim(draft))


MOVES = (
    *(Move(f"sdk-{name}", "sdk", "game", partial(_single, call), applies) for name, (call, applies) in _CALLS.items()),
    *(
        Move(f"sdk-{name}-burst", "sdk", "game", partial(_burst, _CALLS[name][0]), _CALLS[name][1])
        for name in ("metadata", "counter", "list")
    ),
    Move("sdk-mixed-burst", "sdk", "game", partial(_burst, None)),
    Move("sdk-loop", "sdk", "game", _loop),
    Move("sdk-watch", "sdk", "game", _watch),
    Move("game-exits", "gameservers", "game", _exit),
    Move("game-hangs", "gameservers", "game", lambda draft: GameDoes("hang", **_aim(draft))),
    Move("game-stops-pings", "gameservers", "game", lambda draft: GameDoes("stop-pings", **_aim(draft))),
    Move("game-skips-pings", "gameservers", "game", _skip_pings),
    Move("player-echo", "ports", "game", lambda draft: GameDoes("echo", **_aim(draft))),
)
