"""Corruptions for the checks of the SDK."""

from agones_model.user import PLAYERS, ROOMS
from corruptions import bug_caught_by, caught_by, nothing, state
from stories import AGAIN, QUIET, a_match, a_reservation, a_silence, change_the_capacity, ready_fleet

COUNTING, LABELLING = {"method": "PATCH"}, {"path": "/metadata/label"}


def _reply_to(lines, request):
    return lines.partner(lines.last("invoke", request=request), "complete")


def _a_game(user):
    ready_fleet(user, 1)
    return (server := user.games()[0]), user.sidecar(server)


@caught_by("sdk-calls-accepted", a_match)
def a_valid_label_is_refused(lines):
    lines.change(_reply_to(lines, LABELLING), result={"status": 500})


@caught_by("sdk-calls-accepted", a_match)
def a_legal_increment_is_refused(lines):
    lines.change(_reply_to(lines, COUNTING), result={"status": 500, "reply": {"message": "out of range"}})


@caught_by("sdk-replies-true", a_match)
def a_reply_says_999(lines):
    lines.change(_reply_to(lines, COUNTING), result={"reply": {"count": "999"}})


@bug_caught_by("sdk-replies-true")
def an_add_to_a_full_list_is_acknowledged(user, broken):
    server, sidecar = _a_game(user)
    user.call_and_wait(server, "PATCH", PLAYERS, {"capacity": 1})
    user.join(server, "ann")
    with broken(sidecar, update_list=nothing):
        user.join(server, "bob")


@caught_by("sdk-reads-own-writes", a_match)
def a_read_lacks_the_last_write(lines):
    lines.change(_reply_to(lines, {"method": "GET", "path": PLAYERS}), result={"reply": {"values": []}})


def _increment_after_a_new_capacity(user, broken, times):
    """The sidecar answers rightly, and stores the increment this many times."""
    server, sidecar = _a_game(user)
    change_the_capacity(user, server, 6)
    write = sidecar.write_counter
    with broken(sidecar, write_counter=lambda: (sidecar.update_counter({"countDiff": times - 1}), write())):
        user.count(server)
        user.wait(QUIET)


@bug_caught_by("counters-conserved")
def an_increment_is_applied_three_times_a_minute_after_a_new_capacity(user, broken):
    _increment_after_a_new_capacity(user, broken, 3)


@bug_caught_by("counters-conserved")
def an_increment_is_lost_a_minute_after_a_new_capacity(user, broken):
    _increment_after_a_new_capacity(user, broken, 0)


@bug_caught_by("sdk-reads-own-writes")
def a_counter_reads_four_after_a_refused_allocation_named_it(user, broken):
    server, sidecar = _a_game(user)
    [fleet] = user.store.objects["Fleet"]
    assert not user.allocate(fleet, AGAIN, counters={"rooms": {"action": "Increment", "amount": 3}})
    user.count(server)
    user.settle()
    with broken(sidecar, counter=lambda: {"capacity": 4, "count": 4}):
        user.call(server, "GET", ROOMS)


@caught_by("counter-bounds", a_match)
def a_count_passes_its_capacity(lines):
    overfull = {"status": {"counters": {"rooms": {"count": 99}}}}
    lines.change(lines.any("gameserver", object=state("Allocated")), object=overfull)


@bug_caught_by("sdk-writes-stored")
def a_label_never_arrives(user, broken):
    server, sidecar = _a_game(user)
    with broken(sidecar, write_metadata=nothing):
        user.label(server)
        user.wait(QUIET)


@caught_by("sdk-states-asked", a_reservation)
def a_reservation_ends_early(lines):
    lines.change(lines.last("sdk", path="/reserve"), body={"seconds": 40})


@caught_by("sdk-states-asked", a_match)
def a_server_is_ready_unasked(lines):
    lines.drop(lines.any("sdk", path="/ready"))


@bug_caught_by("reservation-ends")
def a_reservation_never_ends(user, broken):
    server, sidecar = _a_game(user)
    with broken(sidecar, end_reservation=nothing):
        user.ask_for(server, "reserve", seconds=5)
        user.wait(QUIET)


@bug_caught_by("health-on-time")
def a_silent_game_stays_healthy(user, broken):
    server, sidecar = _a_game(user)
    with broken(sidecar, check_health=nothing):
        user.stop_pings(server)
        user.wait(20 + QUIET)


@caught_by("health-on-time", a_silence)
def a_game_fails_its_checks_too_early(lines):
    lines.change(*lines.places("gameserver"), object={"spec": {"health": {"failureThreshold": 6}}})


@caught_by("sdk-shows-server", a_match)
def a_game_is_shown_another_state(lines):
    lines.change(_reply_to(lines, {"path": "/gameserver"}), result={"reply": state("Ready")})


@caught_by("sdk-shows-server", a_match)
def a_watch_skips_a_version(lines):
    lines.drop(lines.places("sdk", path="/watch/gameserver")[2])
