"""Each step of these histories takes a tenth of a second, and the node's clock is a day ahead."""

import pytest
from history_builder import history, sdk_call, wait
from msgspec.structs import replace
from pod_builder import server

from agonize.history.events import SdkCall
from agonize.measure.misuse import MisuseMeter

READY, SHUTDOWN, PING = map(sdk_call, ("/ready", "/shutdown", "/health"))
STARTED = server("Scheduled"), READY, server("RequestReady", by="sdk-server"), server("Ready")
ALLOCATED = server("Allocated", op="first", by="extensions")
FAULT = {"type": "fault", "fault": "f", "name": "x", "action": "pause", "via": "native", "victims": []}


def moved(state):
    return server(state, op="first", by="sdk-server")


CASES = {
    "one Ready for each match": ([ALLOCATED, wait(5), READY, moved("RequestReady")], []),
    "Ready twice": ([wait(1), READY], [("repeated Ready", "Ready")]),
    "Ready, and an allocation before its write": (
        [READY, ALLOCATED, moved("RequestReady")],
        [("race", "Ready"), ("repeated Ready", "Ready")],
    ),
    "Ready just after an allocation": ([ALLOCATED, READY, moved("RequestReady")], [("race", "Ready")]),
    "Shutdown just after one": ([ALLOCATED, SHUTDOWN, moved("Shutdown")], [("race", "Shutdown")]),
    "Shutdown while on offer": ([SHUTDOWN, moved("Shutdown")], [("idle Shutdown", "Shutdown")]),
    "Shutdown on SIGTERM": ([SHUTDOWN, server("Shutdown", by="controller")], []),
    "Ready after a reservation": ([sdk_call("/reserve"), moved("Reserved"), READY], []),
    "regular pings": ([PING, wait(6), PING], []),
    "late pings": ([PING, wait(11), PING], [("late pings", "Health")]),
    "pings held up by a fault": ([PING, FAULT, wait(11), PING], []),
    "a refusal": ([sdk_call("/redy") | {"status": 404}], [("refused call", "POST /redy")]),
    "a refusal that is Agones's fault": ([READY | {"status": 500, "reply": "no gameservers for fleet"}], []),
    "no answer": ([READY | {"status": 0}], []),
}


@pytest.mark.parametrize(("steps", "expected"), CASES.values(), ids=CASES)
def test_misuse_is_named_with_its_call_and_a_remedy(steps, expected):
    meter = MisuseMeter(match_length=5)

    for event in history(*STARTED, *steps):
        at = event.time + 86_400
        meter.observe(replace(event, start=at, end=at) if isinstance(event, SdkCall) else event)

    assert [(each.kind, each.call) for each in meter.found()] == expected
    assert all(each.remedy and each.evidence for each in meter.found())
