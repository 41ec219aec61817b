"""The SDK's checks, on calls that a tap overheard. Each step takes a tenth of a second, and the log comes last."""

import pod_builder
import pytest
from history_builder import deleted, history, sdk_call, sdk_log_ends, wait

from agonize.checks.judge import judge
from agonize.checks.sdk.catalog import CHECKS
from agonize.history.pod_spec import TAP_CONTAINER

TAP = {"name": TAP_CONTAINER, "restartPolicy": "Always"}


def server(count, state="Allocated", **options):
    spec = {"template": {"spec": {"initContainers": [TAP]}}}
    return pod_builder.server(state, spec=spec, counters={"rooms": {"count": count, "capacity": 9}}, **options)


def pod():
    step = pod_builder.pod()
    step["object"]["spec"]["initContainers"].append(TAP)
    return step


def increment(at, replied):
    call = {"method": "PATCH", "body": {"countDiff": "1"}, "reply": {"count": str(replied), "capacity": "9"}}
    return sdk_call("/v1beta1/counters/rooms") | call | {"start": at, "end": at + 0.01}


def judged(replied, stored, whole=True):
    """A ping that is recorded at once shows how the node's clock stands."""
    ping = sdk_call("/health") | {"start": 1000.3, "end": 1000.3}
    steps = server(0), pod(), ping, wait(2), server(stored), wait(9), increment(1002, replied)
    return judge(history(*steps, deleted(server(stored)), sdk_log_ends(whole=whole)), CHECKS)


def test_a_call_that_is_logged_long_after_its_write_is_judged_in_its_place():
    judgement = judged(replied=1, stored=1)

    assert (judgement.verdict, judgement.checks["counters-conserved"]) == ("valid", "valid")


@pytest.mark.parametrize(("replied", "stored", "check"), [(1, 2, "counters-conserved"), (5, 1, "sdk-replies-true")])
def test_a_sidecar_that_miscounts_is_caught(replied, stored, check):
    assert check in {each.check for each in judged(replied, stored).violations}


def test_the_race_with_a_write_is_known_though_overheard_calls_are_put_early():
    read = increment(1002.3, 0) | {"method": "GET", "body": None, "end": 1002.39}
    ping = sdk_call("/health") | {"start": 1000.3, "end": 1000.3}
    steps = server(0), pod(), ping, wait(2), server(1), wait(9), increment(1001.9, 1), read, sdk_log_ends()

    assert [each.known_fault for each in judge(history(*steps), CHECKS).violations] == ["read-misses-written-batch"]


def test_nothing_is_concluded_from_a_log_with_a_hole():
    judgement = judged(replied=1, stored=2, whole=False)

    assert (judgement.violations, sum(judgement.tallies["sdk-replies-true"].skipped.values())) == ([], 1)


def test_a_tap_hears_every_container_so_a_state_that_none_asked_for_is_a_violation():
    steps = server(0), pod(), sdk_call("/health"), server(0, "Shutdown", by="sdk-server"), sdk_log_ends()

    assert [each.check for each in judge(history(*steps), CHECKS).violations] == ["sdk-states-asked"]
