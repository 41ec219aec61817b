"""A smoke test of any game: `--game-image IMAGE`, repeatable. Without one it tries our own."""

import pytest

pytestmark = pytest.mark.component("gameservers", "sdk")


@pytest.mark.pods(1)
def test_game_becomes_ready_stays_healthy_is_allocated_and_shuts_down(agones, game_image):
    server = agones.server(image=game_image, pod={"terminationGracePeriodSeconds": 30}).ready(timeout=240)
    pod = server.pod

    # By default Agones notices missing pings within 5 s and four periods of 5 s.
    server.stays("Ready", seconds=27)
    match = agones.allocate(server)

    assert match.server.delete().gone().state == "Allocated"
    for container in pod.gone().status["containerStatuses"]:
        if container["state"].get("terminated", {}).get("exitCode") == 137:
            agones.notice("the game ignored SIGTERM, and was killed after 30 s")
