import pytest

from agonize.standin.fleets import sizes


def server_set(asks, ready=0, in_use=0, starting=0):
    counts = {"replicas": ready + in_use + starting, "readyReplicas": ready, "allocatedReplicas": in_use}
    return {"spec": {"replicas": asks}, "status": counts | {"reservedReplicas": 0}}


@pytest.mark.parametrize(
    ("replicas", "strategy", "new", "old", "expected"),
    [
        pytest.param(8, "RollingUpdate", server_set(0), server_set(8, ready=8), (2, [6]), id="first step"),
        pytest.param(8, "RollingUpdate", server_set(4, starting=4), server_set(6, ready=6), (4, [6]), id="paused"),
        pytest.param(8, "RollingUpdate", server_set(4, ready=4), server_set(6, ready=6), (4, [2]), id="going on"),
        pytest.param(1, "RollingUpdate", server_set(0), server_set(1, ready=1), (1, [1]), id="last one stays"),
        pytest.param(4, "RollingUpdate", server_set(1, ready=1), server_set(0, in_use=1), (3, [0]), id="drained"),
        pytest.param(1, "RollingUpdate", server_set(0), server_set(1, in_use=3), (0, [0]), id="overfull"),
        pytest.param(4, "Recreate", server_set(0), server_set(4, ready=3, in_use=1), (3, [0]), id="recreate"),
    ],
)
def test_next_step(replicas, strategy, new, old, expected):
    limits = {"maxSurge": "25%", "maxUnavailable": "25%"}

    assert (
        sizes({"replicas": replicas, "strategy": {"type": strategy, "rollingUpdate": limits}}, new, [old]) == expected
    )
