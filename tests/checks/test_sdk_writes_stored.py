import pytest
from history_builder import (
    CUT,
    SETTLED,
    assert_verdict,
    awaited_after_each,
    case,
    complete,
    deleted,
    gap,
    pod,
    sdk_call,
    server,
    table,
    wait,
)
from sdk_steps import (
    AT_REST,
    answer,
    call,
    edit,
    faults_named,
    set_label,
    sidecar_restarted,
    state_call,
)

from agonize.checks.sdk.stored import SdkWritesStored

READY = server("Ready")
RESERVE = state_call("reserve")
KEY = "agones.dev/sdk-open"


def marked(value, kind="label", **more):
    return server("Allocated", **{f"{kind}s": {KEY: value}}, **more)


def locked(kind="label"):
    """The SDK opens a lock, and an allocation shuts it."""
    return server("Allocated"), *set_label("open", "yes", kind), marked("yes", kind), marked("no", kind, op="1")


def relabel(value):
    return edit({"metadata": {"labels": {KEY: value}}})


REOPENED = marked("yes", op="1")
NOTED = server("Allocated", annotations={KEY: "yes", "agones.dev/sdk-map": "ice"}, op="1")
CARRIED = server("Allocated", labels={KEY: "yes", "agones.dev/sdk-map": "ice"}, op="1")


@table(
    case("a state arrives", READY, *RESERVE, server("Reserved"), READY, *AT_REST, verdict="valid"),
    case(
        "a state arrives before the answer",
        READY,
        RESERVE[0],
        server("Reserved"),
        RESERVE[1],
        *AT_REST,
        verdict="valid",
    ),
    case("a state is lost", READY, *RESERVE, *AT_REST, verdict="invalid", says="should be Reserved"),
    case("too soon to say", READY, *RESERVE, SETTLED, verdict="unknown", says="only 0 s"),
    case(
        "the last call wins", READY, *RESERVE, *state_call("allocate"), server("Allocated"), *AT_REST, verdict="valid"
    ),
    case(
        "a refusal displaces nothing", READY, *RESERVE, *state_call("allocate", status=400), *AT_REST, verdict="invalid"
    ),
    case(
        "either of two overlapping calls wins",
        *(READY, RESERVE[0], *state_call("allocate", op="other"), RESERVE[1], server("Allocated"), *AT_REST),
        verdict="valid",
    ),
    case(
        "the game's own call wins",
        *(server("Scheduled"), *RESERVE, sdk_call("/reserve"), sdk_call("/ready"), READY, *AT_REST),
        verdict="valid",
    ),
    case("the game's own call is lost", server("Scheduled"), sdk_call("/ready"), *AT_REST, verdict="invalid"),
    case(
        "the game's own call is logged late",
        *(server("RequestReady"), READY, server("Allocated"), sdk_call("/ready"), *AT_REST),
        verdict="valid",
    ),
    case("Unhealthy first", READY, *RESERVE, server("Unhealthy"), *AT_REST, verdict="valid"),
    case("being deleted first", READY, *RESERVE, server("Ready", deleting=True), *AT_REST, verdict="valid"),
    case("gone first", READY, *RESERVE, deleted(READY), *AT_REST, verdict="valid"),
    case("the Pod ends first", READY, *RESERVE, pod("Failed"), *AT_REST, verdict="valid"),
    case("the sidecar restarts", READY, *RESERVE, sidecar_restarted(), *AT_REST, verdict="valid"),
    case("the sidecar restarted earlier", READY, sidecar_restarted(), *RESERVE, *AT_REST, verdict="invalid"),
    case("no answer", READY, RESERVE[0], complete("call", "unknown"), *AT_REST, verdict="not-checked"),
    case("no sidecar", READY, RESERVE[0], answer("call", 0), *AT_REST, verdict="not-checked"),
    case("health pings", READY, sdk_call("/health"), *call("POST", "/health", {}), *AT_REST, verdict="not-checked"),
    case("a gap", READY, *RESERVE, gap("gameserver", server("Allocated")), *AT_REST, verdict="unknown", says="gap"),
    case("a gap hides nothing", READY, *RESERVE, gap("gameserver", READY), *AT_REST, verdict="invalid"),
    case("cut short", READY, *RESERVE, CUT, verdict="unknown", says="cut short"),
    case("a label is lost", READY, *set_label("a", "1"), *AT_REST, verdict="invalid", says="sdk-a"),
    case(
        "the last value wins",
        READY,
        *set_label("open", "a"),
        *set_label("open", "b"),
        marked("b"),
        *AT_REST,
        verdict="valid",
    ),
    case(
        "an annotation is lost",
        READY,
        *set_label("a", "1", "annotation"),
        *AT_REST,
        verdict="invalid",
        says="annotation",
    ),
    case("a long key is refused", READY, *set_label("k" * 60, "1", status=400), *AT_REST, verdict="not-checked"),
    case(
        "a replaced label stays so",
        *locked(),
        *set_label("map", "ice"),
        server("Allocated", labels={KEY: "no", "agones.dev/sdk-map": "ice"}, op="1"),
        verdict="valid",
    ),
    case(
        "a replaced label returns",
        *locked(),
        *set_label("map", "ice"),
        CARRIED,
        verdict="invalid",
        says="no pending call",
    ),
    case("the game sets it again", *locked(), *set_label("open", "yes"), REOPENED, verdict="valid"),
    case("an allocation sets it again", *locked(), marked("yes", op="2"), verdict="valid"),
    case("a user sets it again", *locked(), relabel("yes"), REOPENED, verdict="valid"),
    case(
        "it returns after a user's edit", *locked()[:-1], relabel("no"), marked("no"), marked("yes"), verdict="invalid"
    ),
    case("it returns in a gap", *locked(), gap("gameserver", REOPENED), verdict="unknown", says="gap"),
)
def test_sdk_writes_stored(steps, verdict, says):
    assert_verdict(SdkWritesStored, steps, verdict, says)


WRITTEN_AND_LOCKED = (
    server("Allocated", labels={KEY: "yes", "agones.dev/sdk-map": "ice"}),
    server("Allocated", labels={KEY: "no", "agones.dev/sdk-map": "ice"}, op="1"),
)


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ((READY, *set_label("k" * 60, "1"), *set_label("map", "ice"), *AT_REST), "long-label-blocks-labels"),
        ((READY, *set_label("k" * 60, "1", "annotation"), *AT_REST), "long-annotation-blocks-annotations"),
        ((READY, *set_label("k" * 59, "1"), *AT_REST), None),
        ((READY, *set_label("example.com/map", "ice")), None),
        ((*locked(), *set_label("map", "ice"), CARRIED), "label-lock-reopens"),
        ((*locked(), set_label("map", "ice")[0], CARRIED), "label-lock-reopens"),
        ((*locked()[:-1], *set_label("map", "ice"), *WRITTEN_AND_LOCKED, CARRIED), "label-lock-reopens"),
        ((*locked()[:-1], *set_label("map", "ice"), wait(9), *WRITTEN_AND_LOCKED, CARRIED), None),
        ((*locked("annotation"), *set_label("map", "ice", "annotation"), NOTED), "old-annotation-returns"),
        ((*locked("annotation"), *set_label("map", "ice"), NOTED), None),
        (
            (
                *locked(),
                *set_label("map", "ice"),
                server("Allocated", labels={KEY: "x", "agones.dev/sdk-map": "ice"}, op="1"),
            ),
            None,
        ),
        ((*locked(), *set_label("map", "ice"), REOPENED, CARRIED), None),
        ((*locked(), REOPENED), None),
    ],
)
def test_a_fault_is_named_only_by_its_own_marks(steps, fault):
    assert faults_named(SdkWritesStored, *steps) == [fault]


def test_a_version_after_a_wrong_one_is_judged_before_the_call_that_explains_it_is_forgotten():
    shut = server("Allocated", labels={KEY: "no", "agones.dev/sdk-map": "ice"}, op="1")
    wrong = (*locked(), *set_label("map", "ice"), CARRIED)
    right = (*set_label("open", "no"), shut, *set_label("open", "yes"), CARRIED, *set_label("open", "no"), shut)
    later = (wait(20), *set_label("open", "no"), *[wait(5), shut] * 20)

    assert faults_named(SdkWritesStored, *wrong, *right, *later) == ["label-lock-reopens"]


def test_a_write_is_awaited_from_its_answer_until_it_shows():
    awaited = awaited_after_each(SdkWritesStored, READY, *RESERVE, server("Reserved"))

    assert [len(goals) for goals in awaited] == [0, 0, 1, 0]


def test_labels_behind_an_impossible_key_are_not_awaited():
    assert awaited_after_each(SdkWritesStored, READY, *set_label("k" * 62, "1"), *set_label("map", "ice"))[-1] == []
