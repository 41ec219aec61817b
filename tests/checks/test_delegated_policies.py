"""The Webhook and Wasm policies, and what the stub's log shows of Agones's requests."""

from autoscaler_builder import (
    AT_REST,
    HASH,
    LATER,
    STUB,
    answer,
    assert_judged,
    autoscaler,
    controller,
    download,
    edit,
    fleet,
    policy,
    repeated,
    row,
    unable,
    webhook,
)
from history_builder import CUT, NAMESPACE, SETTLED, gap, gates, table, wait

from agonize.checks.autoscalers.policies import PolicyErrorHarmless, WasmPolicy, WebhookPolicy
from agonize.checks.autoscalers.requests import WebhookRequests
from agonize.checks.autoscalers.rhythm import SyncInterval

HOOK = webhook("/size")
BY_URL = policy("Webhook", {"url": f"https://stub.{NAMESPACE}.svc:8443/size"})
NEW = (STUB, fleet(0), autoscaler(HOOK))
DECLINED = "declined-scaling-resizes-fleet"


def answers(replicas, times=5, apart=1.0, **more):
    return repeated(lambda: answer("/size", replicas, **more), times, apart)


def declined(size):
    return STUB, fleet(0, "A"), autoscaler(HOOK), answer("/size"), fleet(size, "A"), *answers(None), CUT


@table(
    row("it obeys", *NEW, answer("/size", 3), fleet(3), autoscaler(HOOK, 3), SETTLED, verdict="valid"),
    row(
        "the log is late",
        *NEW,
        fleet(3),
        autoscaler(HOOK, 3),
        wait(9),
        answer("/size", 3, late=9),
        *LATER,
        verdict="valid",
    ),
    row("it adds one", *NEW, answer("/size", 3), fleet(4), *answers(3), CUT, verdict="invalid", says="gives 3"),
    row(
        "by URL", STUB, fleet(0), autoscaler(BY_URL), answer("/size", 3), fleet(4), *answers(3), CUT, verdict="invalid"
    ),
    row("the log stops", *NEW, answer("/size", 3), fleet(4), *LATER, verdict="unknown", says="may be incomplete"),
    row("old lines prove nothing", *NEW, fleet(4), wait(9), *answers(3, late=20), CUT, verdict="unknown"),
    row(
        "another Fleet's answer", *NEW, answer("/size", 4, name="other"), fleet(4), *answers(3), CUT, verdict="invalid"
    ),
    row("it ignores the answers", *NEW, *answers(3, 40), SETTLED, verdict="invalid", says="should be 3"),
    row(
        "it fails now and then",
        *NEW,
        answer("/size", 0),
        autoscaler(HOOK, 0),
        unable(HOOK),
        autoscaler(HOOK, 0),
        *LATER,
        verdict="valid",
    ),
    row("it cannot reach the stub", *NEW, *AT_REST, verdict="not-checked"),
    row(
        "it calls an answer limited",
        *NEW,
        autoscaler(HOOK, 0, scalingLimited=True),
        *answers(0),
        *LATER,
        verdict="invalid",
    ),
    row("it is not our stub", *NEW[1:], fleet(4), autoscaler(HOOK, 4), *AT_REST, verdict="not-checked"),
    row(
        "it holds",
        STUB,
        fleet(2, "R"),
        autoscaler(HOOK),
        answer("/size"),
        autoscaler(HOOK, 2, 1),
        SETTLED,
        verdict="valid",
    ),
    row("it follows the status", *declined(1), verdict="invalid", says="told not to scale", fault=DECLINED),
    row("it takes the size all the same", *declined(7), verdict="invalid", says="told not to scale"),
    row(
        "it follows the status against an answer",
        *(STUB, fleet(0, "A"), autoscaler(HOOK), answer("/size", 3), fleet(1, "A"), *answers(3), CUT),
        verdict="invalid",
    ),
)
def test_webhook_policy(steps, verdict, says):
    assert_judged(WebhookPolicy, steps, verdict, says)


def module(function="scale", digest=HASH, **config):
    source = {"url": webhook("/module.wasm")["webhook"]}
    return policy("Wasm", {"from": source, "hash": digest, "function": function, "config": config})


def loaded(policy, *steps):
    return STUB, fleet(0, metadata={"labels": {"tier": "4"}}), autoscaler(policy), download(), *steps


def stuck_at(size, downloads):
    return *loaded(module(), fleet(size), autoscaler(module(), size)), *repeated(download, downloads), *AT_REST


COUNTING = [step for size in (1, 2, 3) for step in (fleet(size), autoscaler(module(), size))]


@table(
    row("it counts", *loaded(module(), *COUNTING), *AT_REST, verdict="valid"),
    row("it starts afresh", *loaded(module(), *COUNTING, *COUNTING), *AT_REST, verdict="valid"),
    row("it counts too far", *loaded(module(), *COUNTING, fleet(4)), CUT, verdict="invalid", says="1 or 2 or 3"),
    row("it is loaded at every sync", *stuck_at(1, 9), verdict="invalid", fault="wasm-state-lost"),
    row("it is never called again", *stuck_at(1, 0), verdict="invalid"),
    row("it is stuck further on", *stuck_at(2, 9), verdict="invalid"),
    row("it reads its config", *loaded(module("lookup", field="tier"), fleet(4)), CUT, verdict="valid"),
    row(
        "it is told its Fleet's name",
        *(STUB, fleet(0, name="2nd"), autoscaler(module("lookup", field="name"), of="2nd"), download()),
        *(fleet(2, name="2nd"), autoscaler(module("lookup", field="name"), 2, of="2nd"), *AT_REST),
        verdict="valid",
    ),
    row("it calls the default function", *loaded(module("lookup", field="tier"), fleet(1)), CUT, verdict="invalid"),
    row("it holds", *loaded(module("hold"), autoscaler(module("hold"), 0)), *AT_REST, verdict="valid"),
    row("it does not", *loaded(module("hold"), fleet(7)), CUT, verdict="invalid", says="told not to scale"),
    row(
        "another module",
        fleet(0),
        autoscaler(module()),
        fleet(9),
        autoscaler(module(), 9),
        *AT_REST,
        verdict="not-checked",
    ),
)
def test_wasm_policy(steps, verdict, says):
    assert_judged(WasmPolicy, steps, verdict, says)


@table(
    row("a wrong hash", *loaded(module(digest="0" * 64)), *AT_REST, verdict="valid"),
    row("it runs all the same", *loaded(module(digest="0" * 64), fleet(1)), CUT, verdict="invalid", says="hash"),
    row("no such function", *loaded(module("absent"), fleet(1)), CUT, verdict="invalid", says="no such function"),
    row("no such field", *loaded(module("lookup", field="absent"), fleet(1)), CUT, verdict="invalid"),
    row("no such module", STUB, fleet(0), autoscaler(module()), download(404), fleet(1), CUT, verdict="invalid"),
)
def test_wasm_policy_that_must_fail(steps, verdict, says):
    assert_judged(PolicyErrorHarmless, steps, verdict, says)


MARKS = {"labels": {"region": "north"}, "annotations": {"wanted": "3"}}
MARKED = (gates(FleetAutoscaleRequestMetaData=True), STUB, fleet(3, "ARR", metadata=MARKS), autoscaler(HOOK))
GATE_OFF = (gates(FleetAutoscaleRequestMetaData=False), *MARKED[1:])


def told(states="ARR", **changes):
    return answer("/size", 3, states=states, **MARKS | changes)


@table(
    row("all is true", *MARKED, told(), told(), verdict="valid"),
    row("Go's empty maps", *NEW, answer("/size", 0, status={"counters": None, "lists": {}}), verdict="valid"),
    row(
        "the Fleet is seen late",
        *MARKED,
        told("AAR"),
        wait(9),
        fleet(3, "AAR", metadata=MARKS),
        *LATER,
        verdict="valid",
    ),
    row("the log is", *MARKED, fleet(3, "AAR", metadata=MARKS), wait(50), told(late=40), *LATER, verdict="valid"),
    row("a stale status", *MARKED, fleet(3, "AAR", metadata=MARKS), wait(50), told(), *LATER, verdict="invalid"),
    row(
        "a wrong status",
        *MARKED,
        told("AAR"),
        told("AAR"),
        *LATER,
        verdict="invalid",
        says="allocatedReplicas 2 in place of 1",
    ),
    row("a gap hides it", *MARKED, told("AAR"), gap("fleet", MARKED[2]), *LATER, verdict="not-checked"),
    row("no labels", *MARKED, told(labels={}), *LATER, verdict="invalid", says="labels {}"),
    row("labels for annotations", *MARKED, told(annotations=MARKS["labels"]), *LATER, verdict="invalid"),
    row("the gate is off", *GATE_OFF, answer("/size", 3, states="ARR"), verdict="valid"),
    row("and is ignored", *GATE_OFF, told(), *LATER, verdict="invalid"),
    row("a wrong name", *MARKED, told(name="scaler"), *LATER, verdict="invalid", says="not its Fleet"),
    row("no namespace", *MARKED, told(namespace=""), *LATER, verdict="invalid", says="not its Fleet"),
    row("one uid", *MARKED, told(uid="u"), told(uid="u"), told(uid="u"), CUT, verdict="invalid", says="uid u again"),
    row("no uid", *MARKED, told(uid=""), CUT, verdict="invalid", says="no uid"),
    row("somebody else asks", *MARKED, answer("/other", 3), download(), *LATER, verdict="not-checked"),
    row("cut short", *MARKED, told("AAR"), CUT, verdict="unknown"),
)
def test_webhook_requests(steps, verdict, says):
    assert_judged(WebhookRequests, steps, verdict, says)


def every(period):
    return STUB, fleet(3), autoscaler(HOOK, 3, period=period), wait(15)


UNEVEN = [step for apart in (4, 9, 5, 11, 4) for step in answers(3, 1, apart)]


@table(
    row("in time", *every(2), *answers(3, 9, 2), verdict="valid"),
    row("too often", *every(2), *answers(3, 9, 1), verdict="invalid", says="every 1.0 s, though its interval is 2 s"),
    row("too seldom", *every(2), *answers(3, 9, 4), verdict="invalid", says="every 4.0 s"),
    row("a starved machine", *every(2), *UNEVEN, *answers(3, 2, 0.2), *answers(3, 3, 2), verdict="valid"),
    row("an edit takes a while", *every(1), autoscaler(HOOK, 3, period=600), *answers(3, 12), verdict="not-checked"),
    row("it never takes effect", *every(1), autoscaler(HOOK, 3, period=600), *answers(3, 22), verdict="invalid"),
    row("the edit is seen late", *every(600), edit(), *answers(3, 9), verdict="not-checked"),
    row("retries", STUB, fleet(3), unable(HOOK), wait(15), *answers(3, 9, 3, code=500), verdict="not-checked"),
    row("a new controller", *every(2), controller(1), *answers(3, 9, 0.2), verdict="not-checked"),
)
def test_sync_interval(steps, verdict, says):
    assert_judged(SyncInterval, steps, verdict, says)
