"""Each check that joins two kinds, on saved kubectl output in which the owner is gone by the end."""

import random

import fleet_builder as fleets
import pytest
from agones_model.store import merged
from history_builder import deleted
from pod_builder import RUNNING, pod, server
from saved_output import at, judged_however_saved

EXPIRED = {"type": "gap", "watch": "gameserver"}


def stamp(step, **seconds):
    return merged(step, {"object": {"metadata": {f"{name}Timestamp": at(each) for name, each in seconds.items()}}})


def state(name, second=None, by="controller", **options):
    return server(name, by=by, **options) | ({} if second is None else {"written": at(second)})


def removed(name, second):
    return deleted(stamp(server(name), deletion=second))


def crash(second, times=1, started=0):
    end = {"exitCode": 2, "startedAt": at(started), "finishedAt": at(second)}
    return pod(), pod(sidecar=RUNNING | {"restartCount": times, "lastState": {"terminated": end}})


def second_pod(second):
    return pod(), deleted(pod()), stamp(pod(metadata={"uid": "second"}), creation=second)


def set_discarded(second):
    blank = fleets.server_set("set", 1)
    return blank, deleted(blank), stamp(fleets.fleet_deletes("set"), creation=second)


READY = state("Ready", 0)
SHUT_DOWN = READY, state("Shutdown", 60, by="sdk-server"), removed("Shutdown", 120)
SHUT_DOWN_UNSTAMPED = READY, state("Shutdown", by=""), removed("Shutdown", 120)
STARTED = state("Creating", 0), state("Starting", 60), removed("Starting", 120)
LOST = state("Allocated", 0), removed("Allocated", 60)
MARKS = {"labels": {"old": "yes"}}
MARKING = fleets.server_set("set", 0, "A", overflow=MARKS)
UNMARKED = state("Allocated", **MARKS), state("RequestReady", by="sdk-server")
FULL = fleets.fleet(4, "RRRR"), fleets.server_set("old", 4, "RRRR")
EDITED = fleets.fleet(4, "RRRR", image="new", generation=2)
BEGUN = *FULL, EDITED, fleets.server_set("old", 3, "RRRR"), fleets.server_set("new", 1, "S")
EMPTIED = fleets.server_set("old", 0, "RRR")

CASES = {
    "components-stable": {
        "a crash before the deletion": ("invalid", READY, removed("Ready", 60), *crash(30)),
        "a crash before the shutdown": ("invalid", *SHUT_DOWN, *crash(30)),
        "a crash, and the server lives on": ("invalid", READY, *crash(30)),
        "a crash, and an end after the shutdown": ("invalid", *SHUT_DOWN, *crash(90, times=2, started=30)),
        "an end after the shutdown": ("valid", *SHUT_DOWN, *crash(90)),
        "both at once": ("unknown", *SHUT_DOWN, *crash(59)),
        "no time of shutdown": ("unknown", *SHUT_DOWN_UNSTAMPED, *crash(30)),
        "no time of shutdown, but a later Ready": ("invalid", state("Ready", 50), *SHUT_DOWN_UNSTAMPED[1:], *crash(30)),
        "no time of shutdown, but an earlier deletion": ("valid", *SHUT_DOWN_UNSTAMPED, *crash(130)),
        "the watch of servers was lost": ("unknown", READY, EXPIRED, *crash(30)),
        "it was lost after the crash": ("invalid", READY, state("Allocated", 50, "extensions"), EXPIRED, *crash(30)),
        "the server is not in the files": ("unknown", server("Ready", name="other"), *crash(30)),
    },
    "one-pod-per-server": {
        "replaced": ("invalid", *STARTED, *second_pod(90)),
        "replaced under a listed server": ("invalid", server("Ready"), deleted(server("Ready")), *second_pod(90)),
        "made again while Creating": ("valid", *STARTED[:2], *second_pod(30)),
        "too close to tell": ("unknown", *STARTED, *second_pod(60)),
        "sent back by hand": ("valid", READY, state("Creating", 60, "kubectl-edit"), *second_pod(90)),
    },
    "allocated-spared": {
        "lost with its set": ("invalid", *LOST, *set_discarded(60)),
        "deleted before its set": ("unknown", *LOST, *set_discarded(90)),
        "scaled away": ("invalid", LOST[0], state("Shutdown", 60), removed("Shutdown", 60), pod(), deleted(pod())),
        "its game exited": ("valid", LOST[0], state("Shutdown", 60), pod("Succeeded"), deleted(pod("Succeeded"))),
    },
    "overflow-marked": {
        "a mark is lost": ("invalid", MARKING, deleted(MARKING), *UNMARKED),
        "and the set gets others": ("invalid", MARKING, fleets.server_set("set", 0, overflow={}), *UNMARKED),
    },
    "surge-bounded": {
        "a step": ("valid", *BEGUN, deleted(EDITED)),
        "a new set at full size": ("unknown", *FULL, FULL[1], fleets.server_set("new", 4), deleted(EDITED)),
    },
    "rollout-pauses": {
        "it pauses": ("valid", *BEGUN, deleted(EDITED)),
        "it goes on": ("unknown", *BEGUN, EMPTIED, deleted(EDITED)),
        "and is rolled back": ("unknown", *BEGUN, EMPTIED, fleets.fleet(4, generation=3)),
        "it is scaled down": ("not-checked", *BEGUN, fleets.fleet(0, image="new", generation=3), EMPTIED),
    },
}


def as_lines(steps):
    seen = set()
    for version, step in enumerate(steps):
        if "object" in step:
            uid = step["object"]["metadata"]["uid"]
            step = {"change": "modified" if uid in seen else "added"} | step
            step = merged(step, {"object": {"metadata": {"resourceVersion": str(version)}}})
            seen.add(uid)
        yield step


@pytest.mark.parametrize(("check", "name"), [(check, name) for check, cases in CASES.items() for name in cases])
def test_the_verdict_is_what_the_files_prove(tmp_path, check, name):
    verdict, *steps = CASES[check][name]

    assert judged_however_saved(as_lines(steps), tmp_path, random.Random(name), ways=5).checks[check] == verdict
