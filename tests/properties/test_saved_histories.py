"""Saved kubectl output gets one judgement, however its files are named, split, placed and given."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from legal_histories import actions, examples, fleets, play, randoms, use_everything
from saved_output import at, judged_however_saved
from test_corrupted_histories import (
    Lines,
    a_second_pod_takes_a_port,
    a_server_goes_backwards,
    a_sidecar_restarts,
    add_pod_version,
    merged,
)


def stamped(lines):
    """With the timestamps that Kubernetes would have set, had each line taken five seconds."""
    first_seen, result = {}, []
    for place, line in enumerate(lines):
        if "object" in line:
            now, metadata = at(5 * place), line["object"]["metadata"]
            fields = [field for field in ("creationTimestamp", "deletionTimestamp") if field in metadata]
            stamps = {field: first_seen.setdefault((metadata["uid"], field), now) for field in fields}
            line = merged(line, {"object": {"metadata": stamps}, "written": now})
        result.append(line)
    return result


def a_sidecar_crashes(lines):
    a_sidecar_restarts(lines)
    place = lines.last("pod")
    [status] = lines[place]["object"]["status"]["initContainerStatuses"]
    crashed = status | {"lastState": {"terminated": {"exitCode": 2, "finishedAt": at(5 * place)}}}
    lines.change(place, object={"status": {"initContainerStatuses": [crashed]}})


def a_pod_is_replaced(lines):
    add_pod_version(lines, change="deleted")
    add_pod_version(lines, change="added", object={"metadata": {"uid": "second"}})


@examples(6)
@given(fleets, st.lists(actions, min_size=5, max_size=15), randoms)
def test_a_legal_history_raises_no_alarm(tmp_path_factory, fleets, script, random):
    lines = stamped(play(fleets, script, random))

    judgement = judged_however_saved(lines, tmp_path_factory.mktemp("legal"), random, ways=2)

    assert judgement.violations == []
    assert all("does not show who removed" in doubt for doubt in judgement.doubts)


@pytest.mark.parametrize(
    ("corrupt", "check"),
    [
        (a_sidecar_crashes, "components-stable"),
        (a_pod_is_replaced, "one-pod-per-server"),
        (a_server_goes_backwards, "legal-transitions"),
        (a_second_pod_takes_a_port, "unique-host-ports"),
    ],
)
@examples(2)
@given(autoscaled=st.booleans(), script=st.lists(actions, max_size=4), random=randoms)
def test_a_fault_is_caught(tmp_path_factory, corrupt, check, autoscaled, script, random):
    lines = Lines(play([(1, autoscaled)], script, random, use_everything), random)

    corrupt(lines)

    judgement = judged_however_saved(stamped(lines), tmp_path_factory.mktemp("faulty"), random, ways=2)
    assert judgement.checks[check] == "invalid"
