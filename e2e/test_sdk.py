"""What a game sees and sets through its SDK. The checks follow every call, so a scenario need only make it."""

from contextlib import suppress

import pytest

from agonize import Refused, WaitFailed
from agonize.faults import Kill, SidecarOf

pytestmark = [pytest.mark.component("sdk"), pytest.mark.pods(1)]


def written_so_far(server, mark):
    """The sidecar writes in turn, so what it was asked for earlier comes before this label."""
    server.game.set_label("mark", mark)
    return server.shows(labels={"agones.dev/sdk-mark": mark})


def left_alone(server, seconds):
    """On a busy machine a timer may fire before the call that should stop it, and the checks know which came first."""
    with suppress(WaitFailed):
        server.stays(server.state, seconds)


@pytest.mark.gates(CountsAndLists=True)
def test_game_reads_and_watches_every_version_of_its_server(agones):
    server = agones.server(
        protocol="TCPUDP",
        health={"initialDelaySeconds": 7, "periodSeconds": 6, "failureThreshold": 4},
        labels={"map": "dust"},
        annotations={"build": "41"},
        counters={"rooms": {"count": 2, "capacity": 9}, "seats": {"count": 0, "capacity": 4}},
        lists={"players": {"values": ["bob", "ann"], "capacity": 5}, "bans": {"capacity": 3}},
        linger=30,
        pod={"terminationGracePeriodSeconds": 30},
    ).ready()
    game = server.game
    game.caught_up()

    first = [game.watch(messages)["result"] for messages in (2, None, None)] + [game.sdk("GET", "/gameserver")]
    for change in ({"labels": {"map": "lake"}}, {"annotations": {"build": "42"}}, {"labels": {"map": None}}):
        server.patch({"metadata": change})
    server.patch({"status": {"counters": {"rooms": {"count": 3}}}}).patch(
        {"status": {"lists": {"bans": {"values": ["cy"]}}}}
    )
    agones.allocate(server)
    written_so_far(server, "allocated").delete().pod.terminating()
    agones.settle()

    assert all(each["object_meta"]["resource_version"] and each["status"]["state"] == "Ready" for each in first)
    game.exit(0)


@pytest.mark.needs("real-agones")
def test_game_watches_over_a_websocket_and_must_send_a_body_with_its_ping(agones):
    server = agones.server(health={"disabled": True}).ready()

    assert server.game.watch(websocket=True)["result"]["object_meta"]["name"] == server.name
    agones.allocate(server)

    with pytest.raises(Refused, match="400"):
        server.game.sdk("POST", "/health")


def test_labels_and_annotations_are_kept_apart_and_the_last_value_wins(agones):
    server = agones.server(labels={"map": "lake"}, annotations={"map": "snow"}).ready()
    game, longest = server.game, "k" * 59
    labels, annotations = server.labels, server.annotations

    for key, value in [("map", "ice"), ("map", "Dust_2.b"), (longest, "v" * 63), ("empty", "")]:
        game.set_label(key, value)
    game.set_annotation("map", "first")
    server.shows(annotations={"agones.dev/sdk-map": "first"})
    for key, value in [("map", "3 : 1, " * 20), ("Note", "")]:
        game.set_annotation(key, value)
    game.set_label("empty", "no-more")

    labels |= {
        "agones.dev/sdk-map": "Dust_2.b",
        f"agones.dev/sdk-{longest}": "v" * 63,
        "agones.dev/sdk-empty": "no-more",
    }
    annotations |= {"agones.dev/sdk-map": "3 : 1, " * 20, "agones.dev/sdk-Note": ""}
    server.shows(labels=labels, annotations=annotations)
    assert (server.labels, server.annotations) == (labels, annotations)


@pytest.mark.since("1.56")  # which is the first to refuse an annotation's key
def test_label_or_annotation_that_cannot_be_stored_is_refused_and_blocks_no_other(agones, refuses):
    server = agones.server().ready()
    game = server.game
    wrong = [(game.set_label, *each) for each in (("a key", "x"), ("map", "a value"), ("map", "v" * 64))]
    wrong.append((game.set_annotation, "a key", "x"))

    refuses(lambda call: call[0](*call[1:]), [(call, "400") for call in wrong])
    game.set_label("map", "ice")
    game.set_annotation("map", "ice")

    server.shows(labels={"agones.dev/sdk-map": "ice"}, annotations={"agones.dev/sdk-map": "ice"})


def test_reservation_ends_on_time(agones):
    server = agones.server().ready()
    server.game.reserve(seconds=8)

    # The check counts from when the game's log was read, which can be a second after the call.
    left_alone(server.becomes("Reserved"), seconds=11.5)

    # A timer that is late, unlike a sidecar that is slow, lets these two overtake it.
    server.game.set_label("first", "yes")
    written_so_far(server.shows(labels={"agones.dev/sdk-first": "yes"}), "second").ready()


def test_each_state_call_stops_the_timer_of_a_reservation(agones):
    server = agones.server().ready()
    game = server.game

    def reserved():
        game.reserve(seconds=3)
        return server.shows(status={"state": "Reserved"})

    reserved().game.allocate()
    left_alone(server.becomes("Allocated"), seconds=4)

    reserved().game.ready()
    agones.allocate(written_so_far(server, "ready").ready())
    left_alone(server, seconds=3.5)

    reserved().game.reserve(seconds=0)
    left_alone(server.shows(status={"state": "Reserved", "reservedUntil": None}), seconds=4)

    game.reserve(seconds=2)
    written_so_far(server, "short").game.reserve(seconds=5)
    written_so_far(server, "long").ready()


def test_reservation_ends_although_its_sidecar_restarts(agones, chaos):
    server = agones.server().ready()
    server.game.reserve(seconds=12)

    chaos.inject(Kill(SidecarOf(server.becomes("Reserved")))).heal()

    server.ready()


def test_allocate_stamps_the_time_even_on_an_allocated_server(agones):
    server = agones.server().ready()

    server.game.allocate()
    server.becomes("Allocated").game.allocate()

    assert written_so_far(server, "again").state == "Allocated"


@pytest.mark.parametrize("end", ["unhealthy", "deleted"])
def test_no_call_brings_back_a_server_that_has_ended(agones, end):
    server = agones.server(linger=30, pod={"terminationGracePeriodSeconds": 30}).ready()
    server.patch({"status": {"state": "Unhealthy"}}) if end == "unhealthy" else server.delete().pod.terminating()
    server.game.caught_up()

    for call in ("allocate", "ready", "shutdown"):
        getattr(server.game, call)()
        if (end, call) != ("deleted", "shutdown"):  # upon which a sidecar that is an ordinary container exits
            written_so_far(server, call)

    assert server.state == ("Unhealthy" if end == "unhealthy" else "Ready")
    server.game.exit(0)
