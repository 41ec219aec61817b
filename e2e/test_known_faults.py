"""Faults that Agones is known to have. Each scenario only pulls the trigger: the checks see the damage.

So each passes on an Agones that no longer has its fault.
"""

from contextlib import suppress

import pytest

from agonize import Refused, WaitFailed

pytestmark = pytest.mark.pods(1)

NOWHERE = {"nodeSelector": {"agonize.dev/nowhere": "true"}}


@pytest.mark.component("allocation", "sdk")
@pytest.mark.known_fault("ready-overwrites-allocation")
def test_ready_overwrites_allocation(agones):
    server = agones.server().ready()

    for _ in range(5):
        # The allocator pauses for 500 ms after each answer, and the sidecar before each write.
        # A Ready sent 200 ms into the pause lands 200 ms after the next allocation.
        agones.try_allocate(spec={"selectors": [{"matchLabels": {"matches": "nothing"}}]})
        server.stays("Ready", seconds=0.2).game.ready()
        match = agones.allocate(server)

        with suppress(WaitFailed):
            match.server.ready(timeout=2)
            return
        server.game.ready()
        server.ready()


@pytest.mark.pods(3)
@pytest.mark.component("fleets")
@pytest.mark.known_fault("rollout-freezes-fleet")
def test_rollout_freezes_fleet(agones):
    fleet = agones.fleet(replicas=3).ready()
    matches = [agones.allocate(fleet) for _ in range(3)]
    fleet.scale(1).settled()

    fleet.roll_out(labels={"version": "2"})
    matches[0].server.delete().gone()

    assert fleet.servers() == sorted((match.server for match in matches[1:]), key=lambda server: server.name)


@pytest.mark.gates(CountsAndLists=True)
@pytest.mark.component("sdk")
@pytest.mark.known_fault("list-capacity-refused")
def test_list_capacity_refused(agones):
    server = agones.server(lists={"guests": {"capacity": 2}}).ready()

    with suppress(Refused):
        server.game.sdk("PATCH", "/v1beta1/lists/guests", {"capacity": 4})
        server.shows(status={"lists": {"guests": {"capacity": 4}}})


@pytest.mark.gates(SidecarContainers=True)
@pytest.mark.component("gameservers")
@pytest.mark.known_fault("dead-game-stays-allocated")
def test_dead_game_stays_allocated(agones):
    match = agones.allocate(agones.server(companion=True, health={"disabled": True}).ready())

    match.server.game.exit(1)

    match.server.pod.exited()


@pytest.mark.gates(SidecarContainers=True)
@pytest.mark.component("gameservers")
@pytest.mark.known_fault("clean-exit-unnoticed")
def test_clean_exit_unnoticed(agones):
    server = agones.server(never_ready=True, companion=True, health={"disabled": True}).listening()

    server.game.exit(0)

    server.pod.exited()


@pytest.mark.gates(SidecarContainers=True)
@pytest.mark.component("gameservers")
@pytest.mark.known_fault("early-crash-unnoticed")
def test_early_crash_unnoticed(agones):
    server = agones.server(never_ready=True, companion=True, health={"disabled": True}).listening()

    server.game.exit(1)

    server.pod.exited()


@pytest.mark.pods(2)
@pytest.mark.gates(SidecarContainers=True)
@pytest.mark.component("gameservers")
@pytest.mark.known_fault("early-crash-waits-for-resync")
def test_early_crash_waits_for_resync(agones):
    # No time is promised, so the measure is a Ready server that crashes later: on a slow machine it is late too.
    for _ in range(2):  # a resync may happen to fall into one round
        early = agones.server(never_ready=True, health={"disabled": True})
        witness = agones.server(health={"disabled": True}).ready()
        early.listening().game.exit(1)
        early.pod.shows(status={"phase": "Failed"})

        witness.game.exit(1)
        witness.becomes("Unhealthy")

        try:
            early.becomes("Unhealthy", timeout=3)
        except WaitFailed:
            agones.saw_known_fault(f"{early.name} was still {early.state} 3 s after a later crash had been noticed")
            return


@pytest.mark.pods(0)
@pytest.mark.gates(PortRanges=True)
@pytest.mark.component("ports")
@pytest.mark.known_fault("host-port-given-twice")
def test_host_port_given_twice(agones):
    if "agonize" not in agones.port_ranges:
        pytest.skip("it would use up a port range that agonize did not make")
    first, last = agones.port_ranges["agonize"]
    size = last - first + 1

    # The second takes the rest of one node's range, and then the same numbers from the next node's.
    for count in (size * 7 // 10, size):
        ports = [{"name": f"p{each}", "range": "agonize", "containerPort": 1000 + each} for each in range(count)]
        agones.server(ports=ports, pod=NOWHERE).becomes("Creating")


@pytest.mark.disruptive
@pytest.mark.component("autoscalers")
@pytest.mark.known_fault("declined-scaling-resizes-fleet")
def test_declined_scaling_resizes_fleet(agones, podless_fleet):
    stub, fleet = agones.stub(), podless_fleet(1)
    agones.allocate(fleet.ready())
    fleet.scale(0).settled()

    agones.autoscaler(fleet, stub.webhook("/hold")).shows(status={"ableToScale": True})


@pytest.mark.alone
@pytest.mark.disruptive
@pytest.mark.component("autoscalers")
@pytest.mark.known_fault("webhook-crashes-controller")
def test_webhook_crashes_controller(agones):
    stub, fleet = agones.stub(), agones.fleet(replicas=0, pod=NOWHERE)
    autoscaler = agones.autoscaler(fleet, stub.webhook("/slow/1/replicas/2")).shows(status={"desiredReplicas": 2})

    autoscaler.patch({"spec": {"policy": stub.webhook("/garbage")}})

    try:
        autoscaler.shows(status={"ableToScale": False, "desiredReplicas": 0}, timeout=15)
    except WaitFailed:
        agones.saw_known_fault("the autoscaler never said that its webhook's answer was of no use")
    assert fleet.manifest["spec"]["replicas"] == 2
    autoscaler.patch({"spec": {"policy": stub.webhook("/replicas/1")}})
    fleet.shows(spec={"replicas": 1}, timeout=120)


@pytest.mark.pods(0)
@pytest.mark.disruptive
@pytest.mark.gates(CountsAndLists=True)
@pytest.mark.component("autoscalers")
@pytest.mark.known_fault("capacity-autoscaler-flaps")
def test_capacity_autoscaler_flaps(agones, podless_fleet):
    # The fullest server would be the first to go, if it were not in a match.
    order = {"scheduling": "Distributed", "priorities": [{"type": "Counter", "key": "rooms", "order": "Ascending"}]}
    rooms = {"rooms": {"count": 0, "capacity": 4}}
    fleet = podless_fleet(2, fleet_spec=order, counters=rooms)
    agones.allocate(fleet.ready(), spec={"counters": {"rooms": {"action": "Increment", "amount": 4}}})
    fleet.shows(status={"counters": {"rooms": {"count": 4}}})
    policy = {"type": "Counter", "counter": {"key": "rooms", "bufferSize": 3, "maxCapacity": 20}}

    # One sync removes the only free server. Each further one would add it or remove it again.
    agones.autoscaler(fleet, policy, every=600).shows(status={"ableToScale": True})


@pytest.mark.pods(0)
@pytest.mark.disruptive
@pytest.mark.gates(ScheduledAutoscaler=True)
@pytest.mark.component("autoscalers")
@pytest.mark.known_fault("open-ended-schedule-refused")
def test_open_ended_schedule_refused(agones, podless_fleet):
    buffer = {"type": "Buffer", "buffer": {"bufferSize": 1, "maxReplicas": 1}}

    for bounds in ({}, {"between": {"start": "2020-01-01T00:00:00Z"}}):
        policy = {"type": "Schedule", "schedule": bounds | {"policy": buffer}}
        with suppress(Refused):
            agones.autoscaler(podless_fleet(), policy).shows(status={"desiredReplicas": 1})


@pytest.mark.disruptive
@pytest.mark.gates(WasmAutoscaler=True)
@pytest.mark.component("autoscalers")
@pytest.mark.known_fault("wasm-state-lost")
def test_wasm_state_lost(agones):
    fleet = agones.fleet(replicas=0, pod=NOWHERE)

    # The module counts its calls, up to three.
    agones.autoscaler(fleet, agones.stub().wasm()).shows(status={"ableToScale": True})


@pytest.mark.gates(CountsAndLists=True)
@pytest.mark.component("allocation")
@pytest.mark.known_fault("false-unallocated")
def test_false_unallocated(agones):
    server = agones.server(development="127.0.0.1", counters={"rooms": {"count": 0, "capacity": 1000}}).ready()
    session = {"selectors": [{"gameServerState": "Allocated", "counters": {"rooms": {"minAvailable": 1}}}]}
    agones.allocate(server)
    agones.allocate(server, spec=session)

    answers = [answer for _ in range(3) for answer in agones.allocate_at_once(server, clients=10, spec=session)]

    # Agones does not promise that UnAllocated means full, so no check calls this a violation.
    if refused := sum(answer.state == "UnAllocated" for answer in answers):
        agones.saw_known_fault(f"{refused} of {len(answers)} requests were refused by a server with 1,000 free rooms")


@pytest.mark.component("sdk")
@pytest.mark.known_fault("long-label-blocks-labels")
def test_long_label_blocks_labels(agones):
    server = agones.server().ready()

    with suppress(Refused):  # as it should be: with its prefix the key is over 63 characters
        server.game.set_label("k" * 62, "x")
    server.game.set_label("map", "dust")


@pytest.mark.component("sdk")
@pytest.mark.known_fault("long-annotation-blocks-annotations")
def test_long_annotation_blocks_annotations(agones):
    server = agones.server().ready()

    with suppress(Refused):  # as it should be
        server.game.set_annotation("k" * 62, "x")
    server.game.set_annotation("map", "dust")


@pytest.mark.pods(2)
@pytest.mark.component("fleets")
@pytest.mark.known_fault("rollout-deletes-allocated")
def test_rollout_deletes_allocated(agones):
    agones.quota({"count/gameservers.agones.dev": 2})
    fleet = agones.fleet(replicas=4)
    fleet.has(2, "Ready")
    match = agones.allocate(fleet)

    fleet.roll_out(labels={"version": "2"})

    with suppress(WaitFailed):
        match.server.gone(timeout=45)
    # Out from under the quota, so that the Fleet can come to rest.
    fleet.scale(0)


@pytest.mark.alone
@pytest.mark.pods(0)
@pytest.mark.component("fleets")
@pytest.mark.known_fault("quick-rollout-deletes-allocated")
def test_quick_rollout_deletes_allocated(agones):
    """A set writes its status only after a batch of servers, so a large one reports none for a while."""
    fleet = agones.fleet(replicas=64, development="127.0.1.1")
    fleet.pick()

    agones.at_once(lambda: agones.try_allocate(fleet), lambda: fleet.roll_out(labels={"version": "2"}))

    agones.pause(3)


@pytest.mark.component("allocation", "sdk")
@pytest.mark.known_fault("label-lock-reopens")
def test_label_lock_reopens(agones):
    server = agones.server().ready()
    server.game.set_label("open", "true")
    server.shows(labels={"agones.dev/sdk-open": "true"})
    agones.allocate(server, spec={"metadata": {"labels": {"agones.dev/sdk-open": "false"}}})

    server.game.set_label("map", "dust")

    server.shows(labels={"agones.dev/sdk-map": "dust"})


@pytest.mark.component("sdk")
@pytest.mark.known_fault("old-annotation-returns")
def test_old_annotation_returns(agones):
    server = agones.server().ready()
    server.game.set_annotation("mode", "duel")
    server.shows(annotations={"agones.dev/sdk-mode": "duel"})
    server.patch({"metadata": {"annotations": {"agones.dev/sdk-mode": "teams"}}})

    server.game.set_annotation("map", "dust")

    server.shows(annotations={"agones.dev/sdk-map": "dust"})


@pytest.mark.pods(0)
@pytest.mark.gates(ProcessorAllocator=True)
@pytest.mark.component("allocation")
@pytest.mark.known_fault("processor-ignores-required")
def test_processor_ignores_required(agones):
    agones.server(development="127.0.0.1", labels={"map": "lake"}).ready()

    with suppress(Refused):  # as it should be
        agones.allocate(spec={"required": {"matchLabels": {"map": "dust"}}})
