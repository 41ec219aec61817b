import textwrap
from unittest.mock import MagicMock

import msgspec
import pytest

from agonize import Refused, WaitFailed
from agonize.program.file import AnyStep
from agonize.program.listing import lines_of
from agonize.program.player import Player, rehearsed
from agonize.program.scope import Scope
from agonize.scenario.game import GameSilent

SERVER, FLEET = {"do": "server"}, {"do": "fleet", "replicas": 2}
A_SERVER, A_FLEET = "server = agones.server().ready()", "fleet = agones.fleet(replicas=2).ready()"
ROOMS = "/v1beta1/counters/rooms"


def steps(*given):
    return msgspec.convert(given, list[AnyStep])


def listed(played):
    return textwrap.dedent("\n".join(lines_of(played, 15))).splitlines()


def sdk(*calls, **more):
    return {"do": "sdk", "calls": calls, **more}


@pytest.mark.parametrize(
    ("given", "lines"),
    [
        ([SERVER], ["agones.server().ready()"]),
        ([SERVER | {"options": {"never_ready": True}}], ["agones.server(never_ready=True).listening()"]),
        ([SERVER | {"options": {"crash_before_ready": 0}}], ["agones.server(crash_before_ready=0)"]),
        ([FLEET, {"do": "scale", "replicas": 0, "subresource": True}], [A_FLEET, "fleet.scale(0, subresource=True)"]),
        ([FLEET, {"do": "roll-out", "options": {"linger": 1}}], [A_FLEET, "fleet.roll_out(linger=1)"]),
        ([FLEET, {"do": "delete", "what": "set"}], [A_FLEET, "fleet.sets()[0].delete()"]),
        ([FLEET, {"do": "delete", "what": "pod", "member": 0.5}], [A_FLEET, "fleet.pick(0.5).pod.delete()"]),
        ([FLEET, {"do": "wait", "until": "settled"}], [A_FLEET, "fleet.settled()"]),
        (
            [{"do": "quota", "hard": {"pods": 1}}, {"do": "change-quota", "hard": {"pods": 2}}],
            ['quota = agones.quota({"pods": 1})', 'quota.change({"pods": 2})'],
        ),
        (
            [FLEET, {"do": "autoscaler", "policy": {"type": "Webhook", "stub": {"path": "/hold"}}}],
            [A_FLEET, "stub = agones.stub()", 'agones.autoscaler(fleet, stub.webhook("/hold"))'],
        ),
        (
            [SERVER, {"do": "allocate", "source": 0, "route": "grpc"}, {"do": "game", "what": "exit", "code": 1}],
            [A_SERVER, 'match = agones.try_allocate(server, route="grpc")', "match.server.game.exit(1)"],
        ),
        ([SERVER, sdk(["PATCH", ROOMS, {"countDiff": -1}])], [A_SERVER, 'server.game.count("rooms", -1)']),
        ([SERVER, sdk(["POST", "/ready", {"x": 1}])], [A_SERVER, 'server.game.sdk("POST", "/ready", {"x": 1})']),
        ([SERVER, sdk(["GET", ROOMS], times=9)], [A_SERVER, f'server.game.calls(("GET", "{ROOMS}", None), times=9)']),
        (
            [SERVER, {"do": "together", "steps": [{"do": "allocate"}, sdk(["POST", "/ready", {}])]}],
            [A_SERVER, "agones.at_once(lambda: agones.try_allocate(), lambda: server.game.ready())"],
        ),
        (
            [SERVER, {"do": "fault", "fault": "lose-replies-sidecar"}, {"do": "pause", "seconds": 1}, {"do": "undo"}],
            [A_SERVER, "fault = chaos.inject(LoseReplies(SidecarOf(server)))", "agones.pause(1)", "fault.undo()"],
        ),
        (
            [{"do": "fault", "fault": "kill-processor", "when": "Ready", "after": 0.5}],
            ['chaos.aim(Kill(Leader("processor")), when=enters("Ready"), after=0.5)'],
        ),
        ([{"do": "fault", "fault": "drain-node", "pick": 0.9}], ["chaos.inject(DrainNode(chaos.nodes[1]))"]),
    ],
)
def test_steps_print_as_scenario_code(given, lines):
    assert listed(rehearsed(steps(*given)).played) == lines


def test_a_position_counts_from_the_newest_and_goes_round():
    scalings = ({"do": "scale", "replicas": 1, "fleet": each} for each in (0, 1, 2))

    lines = listed(rehearsed(steps(FLEET, FLEET, *scalings)).played)

    assert lines[2:] == ["fleet_2.scale(1)", "fleet.scale(1)", "fleet_2.scale(1)"]


def test_a_step_with_nothing_to_act_on_is_passed_over():
    dead = (SERVER, {"do": "game", "what": "hang"}, SERVER | {"options": {"development": "127.0.0.1"}})

    lines = listed(rehearsed(steps({"do": "scale", "replicas": 1}, {"do": "undo"}, *dead, sdk(["GET", ROOMS]))).played)

    assert lines == [A_SERVER, "server.game.hang()", 'agones.server(development="127.0.0.1").ready()']


def played_on(agones, *given):
    player = Player(Scope({"agones": agones}), tolerated=(Refused, WaitFailed, ValueError))
    for step in steps(*given):
        player.play(step)
    return player.played


def test_what_was_refused_is_not_picked_and_is_allowed_to_fail_in_the_test():
    agones = MagicMock()
    agones.fleet.side_effect = [first := MagicMock(), Refused("no")]
    first.ready.side_effect = WaitFailed("slow")

    played = played_on(agones, FLEET, FLEET, {"do": "scale", "replicas": 1})

    first.scale.assert_called_once_with(1)
    assert listed(played) == [
        "fleet = agones.fleet(replicas=2)",
        "with suppress(WaitFailed):",
        "    fleet.ready(timeout=15)",
        "with suppress(Refused):",
        "    agones.fleet(replicas=2)",
        "fleet.scale(1)",
    ]


def test_a_request_that_got_no_server_gives_nothing_to_pick():
    agones = MagicMock()
    agones.try_allocate.return_value.allocated = False

    played = played_on(agones, SERVER, {"do": "allocate"}, {"do": "delete", "what": "server"})

    assert listed(played) == [A_SERVER, "agones.try_allocate()", "server.delete()"]


def test_an_error_that_is_not_tolerated_ends_the_play():
    with pytest.raises(OSError, match="full"):
        played_on(MagicMock(server=MagicMock(side_effect=OSError("full"))), SERVER)


@pytest.mark.parametrize("end", [{"do": "game", "what": "hang"}, sdk(["POST", "/shutdown", {}]), sdk(["GET", ROOMS])])
def test_a_game_that_has_ended_gets_no_commands_under_any_of_its_names(end):
    agones, first, second = MagicMock(), MagicMock(), MagicMock()
    agones.server.side_effect = [first, second]
    agones.try_allocate.return_value.server, second.annotations = second, {}
    second.game.sdk.side_effect = GameSilent("no reply")

    played = played_on(agones, SERVER, SERVER, {"do": "allocate"}, end, {"do": "allocate"}, sdk(["POST", "/ready", {}]))

    assert listed(played)[-1] == "server.game.ready()"


def test_a_server_that_never_started_gets_no_commands():
    agones = MagicMock()
    agones.server().ready.side_effect = TimeoutError
    player = Player(Scope({"agones": agones}), tolerated=(TimeoutError,))

    for step in steps(SERVER, sdk(["GET", ROOMS]), {"do": "delete", "what": "server"}):
        player.play(step)

    assert [each.step for each in player.played] == [0, 0, 2]
