"""Corruptions for the checks of servers, their Pods and Agones's own Pods."""

from agones_model import shapes
from corruptions import IN_STEP, bug_caught_by, caught_by, nothing, state
from legal_histories import outage
from stories import QUIET, a_match, two_readings

RUNNING = {"status": {"phase": "Running"}}


@caught_by("legal-transitions", a_match)
def a_server_goes_backwards(lines):
    lines.change(lines.any("gameserver", object=state("Starting")), object=state("PortAllocation"))


@bug_caught_by("servers-advance")
def a_server_waits_for_its_ports(user, broken):
    with broken(user.cluster.servers, sync=nothing):
        user.create_fleet(1)
        user.wait(QUIET)


@caught_by("ends-have-cause", a_match, lag=IN_STEP)
def a_healthy_server_is_given_up(lines):
    place = lines.last("gameserver", object=state("Ready"), writer="controller")
    lines.change(place, object=state("Unhealthy"))


@caught_by("defaults-applied", a_match)
def a_counter_does_not_start_as_specified(lines):
    lines.change(lines.any("gameserver", change="added"), object={"status": {"counters": {"rooms": {"count": 1}}}})


@caught_by("pod-as-specified", a_match)
def a_pod_has_another_host_name(lines):
    lines.change(lines.any("pod", change="added"), object={"spec": {"hostname": "other"}})


@caught_by("unique-host-ports", a_match)
def a_second_pod_takes_a_port(lines):
    twin = {"metadata": {"name": "twin", "uid": "twin"}}
    lines.follow(lines.last("pod", object=RUNNING), object=twin)


@caught_by("ports-in-range", a_match)
def a_port_is_out_of_range(lines):
    lines.change(lines.any("gameserver", object=state("Creating")), object={"spec": {"ports": [{"hostPort": 80}]}})


@caught_by("one-pod-per-server", a_match)
def a_pod_is_mislabelled(lines):
    lines.change(lines.any("pod", change="added"), object={"metadata": {"labels": {"agones.dev/gameserver": "x"}}})


@caught_by("one-pod-per-server", a_match)
def a_pod_is_replaced(lines):
    place = lines.last("pod", object=RUNNING)
    lines.follow(place, 10, change="deleted")
    second = {"uid": "second", "creationTimestamp": shapes.stamp(lines[place]["time"] + 11)}
    lines.follow(place, 11, change="added", object={"metadata": second})


@caught_by("placement-reported", a_match)
def a_status_gives_another_port(lines):
    lines.change(lines.first("gameserver", object=state("Scheduled")), object={"status": {"ports": []}})


@caught_by("address-fixed", a_match)
def a_server_moves(lines):
    lines.change(lines.any("gameserver", object=state("Allocated")), object={"status": {"address": "192.0.2.9"}})


@caught_by("lost-pod-noticed", a_match)
def a_pod_goes_unnoticed(lines):
    lines.follow(lines.last("pod", object=RUNNING), change="deleted")


@caught_by("game-alive", a_match)
def a_game_dies_unnoticed(lines):
    dead = shapes.pod_status("Failed")["containerStatuses"]
    lines.follow(lines.last("pod", object=RUNNING), object={"status": {"containerStatuses": dead}})


@caught_by("finalizers-released", a_match)
def a_server_is_never_let_go(lines):
    lines.drop(lines.any("gameserver", change="deleted"))
    lines.linger()


@caught_by("no-orphaned-pods", a_match)
def a_pod_is_left_behind(lines):
    lines.drop(*lines.versions(lines.last("pod", object=RUNNING))[1:])
    lines.linger()


@caught_by("components-stable", a_match)
def a_sidecar_crashes(lines):
    place = lines.last("pod", object=RUNNING)
    end = {"exitCode": 2, "finishedAt": shapes.stamp(lines[place]["time"] + 10)}
    crashed = {"name": shapes.SIDECAR, "restartCount": 1, "lastState": {"terminated": end}}
    lines.follow(place, 10, object={"status": {"initContainerStatuses": [crashed]}})


@caught_by("metrics-true", two_readings)
def a_gauge_stays_wrong(lines):
    for place in lines.places("metrics"):
        first, *rest = lines[place]["samples"]
        lines.change(place, samples=[first | {"value": first["value"] + 1}, *rest])


@caught_by("faults-landed", a_match)
def a_fault_does_not_land(lines):
    for line in outage(2.0):
        lines.add(line | {"landed": False} if line["type"] == "fault-landed" else line, line["time"])
