"""Corruptions for the checks of allocation."""

from corruptions import bug_caught_by, caught_by
from stories import AGAIN, FULLEST_FIRST, QUIET, a_match, ready_fleet

GRANTED = {"state": "Allocated"}


@caught_by("single-allocation", a_match)
def an_allocated_server_is_handed_out_as_ready(lines):
    lines.change(lines.last("invoke", action="allocate"), request={"selectors": [{}]})


@caught_by("allocation-stored", a_match)
def a_reply_gives_another_port(lines):
    lines.change(lines.any("complete", result=GRANTED), result={"ports": [{"name": "game", "port": 1}]})


@caught_by("allocation-stored", a_match)
def an_action_is_not_applied_in_full(lines):
    lines.change(lines.first("invoke", action="allocate"), request={"counters": {"rooms": {"amount": 2}}})


@bug_caught_by("allocation-kept")
def an_earlier_ready_is_written_over_an_allocation(user, broken):
    fleet = ready_fleet(user, 1)
    sidecar = user.sidecar(server := user.games()[0])
    write = sidecar.write_state
    with broken(sidecar, write_state=lambda: user.clock.after(10, write)):
        user.ask_for(server, "ready")
        user.wait(3)
    user.allocate(fleet)
    user.wait(10)


@caught_by("allocation-acknowledged", a_match)
def a_stored_allocation_is_refused(lines):
    lines.change(lines.any("complete", result=GRANTED), outcome="failed", result={"state": "UnAllocated"})


@caught_by("selector-matched", a_match)
def a_server_of_another_fleet_is_taken(lines):
    place = lines.any("invoke", action="allocate")
    [selector] = lines[place]["request"]["selectors"]
    lines.change(place, request={"selectors": [selector | {"matchLabels": {"agones.dev/fleet": "other"}}]})


def _backwards(user):
    allocator = user.cluster.allocators["kubernetes"]
    offers = allocator.offers
    return allocator, lambda request: offers(request)[::-1]


@bug_caught_by("best-server-chosen")
def the_second_selector_wins(user, broken):
    fleet, (allocator, backwards) = ready_fleet(user, 2), _backwards(user)
    user.allocate(fleet)
    user.wait(QUIET)
    with broken(allocator, offers=backwards):
        user.allocate(fleet, AGAIN, {})


@bug_caught_by("best-server-chosen")
def priorities_are_reversed(user, broken):
    fleet, (allocator, backwards) = ready_fleet(user, 2), _backwards(user)
    user.count(user.games()[0])
    user.wait(QUIET)
    with broken(allocator, offers=backwards):
        user.allocate(fleet, scheduling="Distributed", priorities=FULLEST_FIRST)


@bug_caught_by("ready-allocatable")
def a_ready_server_is_overlooked(user, broken):
    fleet = ready_fleet(user, 1)
    user.wait(QUIET)
    with broken(user.cluster.allocators["rest"], offers=lambda request: []):
        user.allocate(fleet, route="rest")


@caught_by("allocation-validated", a_match)
def an_invalid_request_is_granted(lines):
    lines.change(lines.any("invoke", action="allocate"), request={"scheduling": "Sideways"})
