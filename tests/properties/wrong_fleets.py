"""Corruptions for the checks of Fleets and their sets."""

from agones_model.store import QUOTAS
from agones_model.user import rolling
from corruptions import IN_STEP, bug_caught_by, caught_by, nothing
from stories import FULLEST_FIRST, QUIET, a_match, a_recreation, a_rollout, ready_fleet

TEN_MINUTES = 600


@caught_by("allocated-spared", a_match)
def nobody_asked_for_the_deletion(lines):
    place = lines.any("invoke", action="delete", target={"kind": "Fleet"})
    lines.drop(place, lines.partner(place, "complete"))


@bug_caught_by("allocated-spared")
def a_reserved_server_is_scaled_away(user, broken):
    fleet = ready_fleet(user, 1)
    user.ask_for(server := user.games()[0], "reserve")
    with broken(user.cluster.sets, victims=lambda server_set, idle: [server.now]):
        user.edit(fleet, replicas=0)
        user.settle()


@caught_by("status-converges", a_match)
def a_status_stays_wrong(lines):
    lines.change(lines.last("fleet"), object={"status": {"readyReplicas": 99}})


@caught_by("status-converges", a_match)
def a_sum_of_counters_stays_wrong(lines):
    lines.change(lines.last("gameserverset"), object={"status": {"counters": {"rooms": {"capacity": 99}}}})


def _stay_at_two_of_three(user, broken, seconds=QUIET):
    fleet = ready_fleet(user, 2)
    with broken(user.cluster.sets, add_server=nothing):
        user.edit(fleet, replicas=3)
        user.wait(seconds)
    return fleet


@bug_caught_by("size-converges")
def a_fleet_stays_short_beside_a_quota_on_config_maps(user, broken):
    user.create_quota({"count/configmaps": 1})
    _stay_at_two_of_three(user, broken)


@bug_caught_by("size-converges")
def a_fleet_stays_short_after_a_quota_was_refused(user, broken):
    user.create_quota({QUOTAS["GameServer"]: 2}, refused=True)
    _stay_at_two_of_three(user, broken)


@bug_caught_by("size-converges")
def a_fleet_stays_short_after_a_quota_was_removed(user, broken):
    quota = user.create_quota({QUOTAS["GameServer"]: 2})
    ready_fleet(user, 3)
    user.wait(QUIET)
    with broken(user.cluster.sets, add_server=nothing):
        user.delete_quota(quota)
        user.wait(QUIET)


@bug_caught_by("size-converges")
def a_fleet_is_stuck_for_ten_minutes_and_then_scaled_down(user, broken):
    user.edit(_stay_at_two_of_three(user, broken, TEN_MINUTES), replicas=1)


@bug_caught_by("replicas-not-exceeded")
def a_set_makes_a_server_too_many(user, broken):
    sets = user.cluster.sets
    add = sets.add_server
    with broken(sets, add_server=lambda server_set: (add(server_set), add(server_set))):
        ready_fleet(user, 1)


@bug_caught_by("scale-down-order", lag=IN_STEP)
def the_wrong_server_is_scaled_away(user, broken):
    fleet, sets = ready_fleet(user, 2, scheduling="Distributed", priorities=FULLEST_FIRST), user.cluster.sets
    user.count(user.games()[-1])
    user.wait(QUIET)
    victims = sets.victims
    with broken(sets, victims=lambda *arguments: victims(*arguments)[::-1]):
        user.edit(fleet, replicas=1)
        user.wait(QUIET)


@bug_caught_by("surge-bounded")
def a_surge_of_four_ten_minutes_after_the_strategy_allowed_that(user, broken):
    fleet = ready_fleet(user, 4, strategy=rolling(surge=4))
    user.edit(fleet, strategy=rolling(surge=1))
    user.wait(TEN_MINUTES)
    with broken(user.cluster.fleets, grown=lambda *arguments: 4):
        user.edit_template(fleet)
        user.settle()


def _old_set_sizes(lines):
    """The places of its versions after the edit of the template."""
    edit = lines.first("invoke", action="patch")
    return [place for place in lines.versions(lines.first("gameserverset")) if place > edit]


@caught_by("unavailable-bounded", a_rollout)
def a_rollout_gives_up_three_servers_at_once(lines):
    lines.change(_old_set_sizes(lines)[0], object={"spec": {"replicas": 1}})


@bug_caught_by("rollout-pauses", lag=IN_STEP)
def a_rollout_does_not_wait_for_its_new_servers(user, broken):
    fleet, fleets = ready_fleet(user, 4), user.cluster.fleets
    user.wait(QUIET)
    shrink = fleets.shrink_old
    user.cluster.kubelet.pulling = True
    with broken(fleets, shrink_old=lambda fleet, new, rest: shrink(fleet, [], rest)):
        user.edit_template(fleet)
        user.settle()


@caught_by("recreate-clears-first", a_recreation)
def recreate_keeps_some_old_servers(lines):
    lines.change(_old_set_sizes(lines)[0], object={"spec": {"replicas": 2}})


@bug_caught_by("old-sets-deleted")
def an_empty_set_stays(user, broken):
    with broken(user.cluster.fleets, delete_empty=nothing):
        user.edit_template(ready_fleet(user, 1))
        user.settle()
        user.wait(QUIET)


@caught_by("set-inherits", a_rollout)
def a_new_set_lacks_the_overflow(lines):
    lines.change(
        *lines.versions(lines.last("gameserverset", change="added")), object={"spec": {"allocationOverflow": None}}
    )


@caught_by("edits-reach-set", a_match)
def new_priorities_stay_with_the_fleet(lines):
    lines.change(lines.last("fleet"), object={"spec": {"priorities": FULLEST_FIRST}})


@caught_by("template-followed", a_rollout)
def a_new_server_has_the_old_template(lines):
    old = lines[lines.first("gameserver")]["object"]["metadata"]["annotations"]
    lines.change(lines.last("gameserver", change="added"), object={"metadata": {"annotations": old}})


@bug_caught_by("overflow-marked")
def a_match_of_an_old_template_is_not_marked(user, broken):
    with broken(user.cluster.sets, mark_overflow=nothing):
        a_rollout(user)


@caught_by("allocations-counted", a_match)
def allocations_are_miscounted(lines):
    lines.change(lines.last("fleet"), object={"status": {"allocations": 2}})
