"""Games that crash or exit, with the sidecar as an init container and as an ordinary one."""

import time

import pytest

SIDECAR_ON, SIDECAR_OFF = (pytest.mark.gates(SidecarContainers=on) for on in (True, False))
pytestmark = [pytest.mark.component("gameservers"), pytest.mark.pods(1)]


def cases(on, off):
    """What follows under the restart policies Never, OnFailure and Always, with SidecarContainers on and off."""
    return pytest.mark.parametrize(
        ("policy", "fate"),
        [
            pytest.param(policy, fate, marks=gate, id=f"{mode}-{policy}")
            for mode, gate, fates in (("init", SIDECAR_ON, on), ("ordinary", SIDECAR_OFF, off))
            for policy, fate in zip(["Never", "OnFailure", "Always"], fates, strict=True)
        ],
    )


def assert_fate(server, fate):
    """Either a state, or "restarts": the game runs again, in a server that Agones has not given up."""
    if fate == "restarts":
        server.pod.restarted()
        assert server.game.echo("back") == "back"
        assert not {"Unhealthy", "Shutdown"} & set(server.states)
    else:
        server.becomes(fate)


@cases(on=["Unhealthy", "restarts", "restarts"], off=["Unhealthy", "restarts", "restarts"])
def test_crash_before_ready(agones, policy, fate):
    health = {"initialDelaySeconds": 1, "periodSeconds": 2} if policy == "Never" else {}
    server = agones.server(never_ready=True, health=health, pod={"restartPolicy": policy}).listening()
    server.pod.shows(status={"phase": "Running"})

    server.stays("Scheduled", seconds=4 if policy == "Never" else 0).game.exit(1)

    assert_fate(server, fate)
    assert "Ready" not in server.states
    if policy == "Always":  # and the crash is not held against it later
        server.game.ready()
        server.ready().stays("Ready", seconds=2)


@cases(on=["Unhealthy", "restarts", "restarts"], off=["Unhealthy"] * 3)
def test_crash_after_ready(agones, policy, fate):
    server = agones.server(pod={"restartPolicy": policy}).ready()

    server.game.exit(1)
    died = time.monotonic()

    assert_fate(server, fate)
    agones.measure("dead-server.allocatable", round(time.monotonic() - died, 2), "s")


@cases(on=["Shutdown", "Shutdown", "restarts"], off=["Unhealthy"] * 3)
def test_exit_0_without_shutdown(agones, policy, fate):
    # Missed pings would hide a controller that overlooks the exit.
    server = agones.server(pod={"restartPolicy": policy}, health={"disabled": True}).ready()
    if policy == "Never":
        server.game.reserve(seconds=0)
        server.becomes("Reserved")
    elif policy == "OnFailure":
        agones.allocate(server)

    server.game.exit(0)

    assert_fate(server, fate)


@SIDECAR_ON
@pytest.mark.parametrize(("state", "code", "phase"), [("Unhealthy", 0, "Succeeded"), ("Error", 1, "Failed")])
def test_server_that_has_ended_stays_as_it_is_when_its_game_exits(agones, state, code, phase):
    server = agones.server(health={"disabled": True}).ready()
    server.patch({"status": {"state": state}})

    server.game.exit(code)

    server.pod.shows(status={"phase": phase})
    server.stays(state, seconds=1)


@SIDECAR_ON
def test_game_that_cannot_start_turns_unhealthy(agones):
    assert "Ready" not in agones.server(crash_before_ready=3).becomes("Unhealthy").states


@SIDECAR_OFF
def test_crash_of_another_container_leaves_the_server_ready(agones):
    server = agones.server(companion={"args": ["--crash-before-ready=1", "--port=7655"]}).ready()

    server.pod.exited("companion")

    server.stays("Ready", seconds=2)


@pytest.mark.parametrize("mode", [pytest.param("init", marks=SIDECAR_ON), pytest.param("ordinary", marks=SIDECAR_OFF)])
def test_sdk_stays_reachable_while_the_pod_terminates(agones, mode):
    server = agones.server(linger=600, pod={"terminationGracePeriodSeconds": 600}).ready()
    agones.allocate(server)

    server.delete().pod.terminating()
    server.game.set_label("farewell", mode)

    server.shows(labels={"agones.dev/sdk-farewell": mode})
    server.game.shutdown()
    server.game.exit(0)
    server.gone()
