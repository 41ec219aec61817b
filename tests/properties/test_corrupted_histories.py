"""No miss: one wrong fact in a legal history is caught by the check that answers for it."""

import pytest
from agones_model import shapes
from agones_model.cluster import merged
from hypothesis import given
from hypothesis import strategies as st
from legal_histories import actions, examples, interleaved, judged, play, randoms, use_everything

CORRUPTIONS = []


def caught_by(check):
    def register(corruption):
        CORRUPTIONS.append(pytest.param(corruption, check, id=corruption.__name__))
        return corruption

    return register


def holds(found, wanted):
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(holds(found.get(key), value) for key, value in wanted.items())
    return found == wanted


class Lines(list):
    def __init__(self, lines, random):
        super().__init__(lines)
        self._random = random

    def places(self, kind, **wanted):
        return [place for place, line in enumerate(self) if line["type"] == kind and holds(line, wanted)]

    def any(self, kind, **wanted):
        return self._random.choice(self.places(kind, **wanted))

    def last(self, kind, **wanted):
        """Before the clean-up."""
        [settled] = self.places("settled")
        return max(place for place in self.places(kind, **wanted) if place < settled)

    def partner(self, place, kind):
        return self.places(kind, operation=self[place]["operation"])[0]

    def versions(self, place):
        """From this one on."""
        same = {"metadata": {"uid": self[place]["object"]["metadata"]["uid"]}}
        return [other for other in self.places(self[place]["type"], object=same) if other >= place]

    def change(self, place, **patch):
        self[place] = merged(self[place], patch)

    def drop(self, *places):
        self[:] = [line for place, line in enumerate(self) if place not in places]


GRANTED = {"state": "Allocated"}
COUNTING, LABELLING = {"method": "PATCH"}, {"path": "/metadata/label"}


def state(name):
    return {"status": {"state": name}}


def add_pod_version(lines, **patch):
    """To the Pod of the finale's server, as the test ends."""
    [settled] = lines.places("settled")
    server = lines[lines.last("invoke", request=LABELLING)]["target"]["name"]
    lines.insert(settled, merged(lines[lines.last("pod", object={"metadata": {"name": server}})], patch))


@caught_by("legal-transitions")
def a_server_goes_backwards(lines):
    lines.change(lines.any("gameserver", object=state("Starting")), object=state("PortAllocation"))


@caught_by("servers-advance")
def a_server_is_never_deleted(lines):
    [settled] = lines.places("settled")
    stuck = {"metadata": {"name": "stuck", "uid": "stuck"}} | state("Shutdown")
    lines.insert(settled, merged(lines[lines.any("gameserver", change="added")], {"object": stuck}))


@caught_by("ends-have-cause")
def an_error_has_no_time(lines):
    lines.change(lines.any("gameserver", object=state("Starting")), object=state("Error"))


@caught_by("defaults-applied")
def a_counter_does_not_start_as_specified(lines):
    lines.change(lines.any("gameserver", change="added"), object={"status": {"counters": {"rooms": {"count": 1}}}})


@caught_by("pod-as-specified")
def a_pod_has_another_host_name(lines):
    lines.change(lines.any("pod", change="added"), object={"spec": {"hostname": "other"}})


@caught_by("placement-reported")
def a_status_gives_another_port(lines):
    lines.change(lines.places("gameserver", object=state("Scheduled"))[0], object={"status": {"ports": []}})


@caught_by("ports-in-range")
def a_port_is_out_of_range(lines):
    lines.change(lines.any("gameserver", object=state("Creating")), object={"spec": {"ports": [{"hostPort": 80}]}})


@caught_by("unique-host-ports")
def a_second_pod_takes_a_port(lines):
    place = lines.any("pod", object={"status": {"phase": "Running"}})
    lines.insert(place + 1, merged(lines[place], {"object": {"metadata": {"name": "twin", "uid": "twin"}}}))


@caught_by("one-pod-per-server")
def a_pod_is_mislabelled(lines):
    lines.change(lines.any("pod", change="added"), object={"metadata": {"labels": {"agones.dev/gameserver": "x"}}})


@caught_by("address-fixed")
def a_server_moves(lines):
    lines.change(lines.any("gameserver", object=state("Allocated")), object={"status": {"address": "192.0.2.9"}})


@caught_by("lost-pod-noticed")
def a_pod_goes_unnoticed(lines):
    add_pod_version(lines, change="deleted")


@caught_by("finalizers-released")
def a_server_is_never_let_go(lines):
    lines.drop(lines.any("gameserver", change="deleted"))


@caught_by("no-orphaned-pods")
def a_pod_is_left_behind(lines):
    lines.drop(*lines.versions(lines.any("pod", change="added"))[1:])


@caught_by("components-stable")
def a_sidecar_restarts(lines):
    restarted = {"initContainerStatuses": [{"name": shapes.SIDECAR, "restartCount": 1}]}
    add_pod_version(lines, object={"status": restarted})


@caught_by("single-allocation")
def an_allocated_server_is_handed_out_as_ready(lines):
    lines.change(lines.last("invoke", action="allocate"), request={"selectors": [{}]})


@caught_by("allocation-stored")
def a_reply_gives_another_port(lines):
    lines.change(lines.any("complete", result=GRANTED), result={"ports": [{"name": "game", "port": 1}]})


@caught_by("allocation-acknowledged")
def a_stored_allocation_is_refused(lines):
    lines.change(lines.any("complete", result=GRANTED), outcome="failed", result={"state": "UnAllocated"})


@caught_by("selector-matched")
def a_server_of_another_fleet_is_taken(lines):
    place = lines.partner(lines.any("complete", result=GRANTED), "invoke")
    [selector] = lines[place]["request"]["selectors"]
    lines.change(place, request={"selectors": [selector | {"matchLabels": {"agones.dev/fleet": "other"}}]})


@caught_by("allocated-spared")
def nobody_asked_for_the_deletion(lines):
    place = lines.any("invoke", action="delete", target={"kind": "Fleet"})
    lines.drop(place, lines.partner(place, "complete"))


@caught_by("status-converges")
def a_status_stays_wrong(lines):
    lines.change(lines.last("fleet"), object={"status": {"readyReplicas": 99}})


@caught_by("size-converges")
def a_fleet_stays_short(lines):
    lines.change(lines.last("fleet"), object={"spec": {"replicas": 99}})


@caught_by("surge-bounded")
def a_rollout_leaps(lines):
    added = lines.last("gameserverset", change="added")
    growth = next(place for place in lines.versions(added) if lines[place]["object"]["spec"]["replicas"])
    lines.change(growth, object={"spec": {"replicas": 99}})


@caught_by("allocations-counted")
def allocations_are_miscounted(lines):
    lines.change(lines.last("fleet"), object={"status": {"allocations": 99}})


@caught_by("sdk-writes-stored")
def a_label_never_arrives(lines):
    lines.change(lines.last("invoke", request=LABELLING), request={"body": {"value": "lost"}})


@caught_by("sdk-calls-accepted")
def a_valid_call_is_refused(lines):
    lines.change(lines.partner(lines.last("invoke", request=LABELLING), "complete"), result={"status": 500})


@caught_by("sdk-reads-own-writes")
def a_read_is_stale(lines):
    place = lines.partner(lines.last("invoke", request={"method": "GET"}), "complete")
    lines.change(place, result={"reply": {"values": ["long-gone"]}})


@caught_by("counter-bounds")
def a_count_passes_its_capacity(lines):
    overfull = {"status": {"counters": {"rooms": {"count": shapes.CAPACITY + 1}}}}
    lines.change(lines.any("gameserver", object=state("Allocated")), object=overfull)


@caught_by("counters-conserved")
def an_increment_is_lost(lines):
    lines.change(lines.last("invoke", request=COUNTING), request={"body": {"countDiff": 2}})


@pytest.mark.parametrize(("corrupt", "check"), CORRUPTIONS)
@examples(3)
@given(autoscaled=st.booleans(), script=st.lists(actions, max_size=6), random=randoms)
def test_a_corruption_is_caught(corrupt, check, autoscaled, script, random):
    lines = Lines(play([(1, autoscaled)], script, random, use_everything), random)

    corrupt(lines)

    assert judged(interleaved(lines, random)).checks[check] == "invalid"


@examples(5)
@given(st.booleans(), st.lists(actions, max_size=6), randoms)
def test_what_is_corrupted_was_valid(autoscaled, script, random):
    judgement = judged(interleaved(play([(1, autoscaled)], script, random, use_everything), random))

    assert (judgement.violations, judgement.doubts, judgement.verdict) == ([], [], "valid")
