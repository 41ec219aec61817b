"""What a Fleet hands down to its sets, and which servers a set makes."""

from fault_steps import component, under
from fleet_builder import AT_REST, OBSERVED, assert_judged, controller, family, fleet, row, server_set, servers
from history_builder import CUT, SETTLED, gap, server, table, wait

from agonize.checks.fleets.creations import ReplicasNotExceeded
from agonize.checks.fleets.inheritance import EditsReachSet, SetInherits, TemplateFollowed

SPREAD = {"scheduling": "Distributed"}
ROOMS = {"priorities": [{"type": "Counter", "key": "rooms", "order": "Descending"}]}
MARKS = {"allocationOverflow": {"labels": {"old": "yes"}}}
ALL = SPREAD | ROOMS | MARKS


def old(spec):
    return server_set("old", 1, spec=spec)


@table(
    row("all of it", fleet(1, spec=ALL), old(ALL), verdict="valid"),
    row("no scheduling", fleet(1, spec=ALL), old(ROOMS | MARKS), verdict="invalid", says='scheduling is "Packed"'),
    row("no priorities", fleet(1, spec=ALL), old(SPREAD | MARKS), verdict="invalid", says="priorities is []"),
    row("no marks", fleet(1, spec=ALL), old(SPREAD | ROOMS), verdict="invalid", says="allocationOverflow is null"),
    row("the Fleet is seen late", old(ALL), wait(10), fleet(1, spec=ALL), verdict="valid"),
    row("it has just been edited", fleet(1), fleet(1, spec=ALL), old({}), verdict="valid"),
    row("it was edited long ago", fleet(1), fleet(1, spec=ALL), wait(60), old({}), verdict="invalid"),
    row("with the template", fleet(1), fleet(1, image="new", spec=ALL), server_set("new", 1), verdict="invalid"),
    row("a set of no Fleet", server_set("old", 1, in_fleet=False), verdict="not-checked"),
    row("a gap hides the Fleet", fleet(1, spec=ALL), old({}), gap("fleet"), verdict="unknown", says="gap"),
    row("cut short", fleet(1, spec=ALL), old({}), CUT, verdict="unknown", says="cut short"),
)
def test_set_inherits(steps, verdict, says):
    assert_judged(SetInherits, steps, verdict, says)


BEHIND = (fleet(1), old({}), fleet(1, spec=SPREAD))


@table(
    row("it follows", *BEHIND, old(SPREAD), SETTLED, verdict="valid"),
    row("it does not", *BEHIND, *AT_REST, verdict="invalid", says='should be "Distributed"'),
    row("priorities stay", old(ROOMS), fleet(1), *AT_REST, verdict="invalid", says="should be []"),
    row("marks wait for the next template", old({}), fleet(1, spec=MARKS), *AT_REST, verdict="valid"),
    row(
        "an old set is left alone",
        old({}),
        fleet(1, image="new", spec=ALL),
        server_set("new", 1, spec=ALL),
        *AT_REST,
        verdict="valid",
    ),
    row(
        "a frozen Fleet",
        *family("old", 1, "AA"),
        server_set("new", 0),
        fleet(1, image="new", spec=ALL),
        *AT_REST,
        verdict="not-checked",
    ),
    row("not for long", *BEHIND, SETTLED, verdict="unknown", says="only 0 s"),
    row("a gap is open", *BEHIND, gap("fleet", BEHIND[-1], finished=False), *AT_REST, verdict="unknown", says="gap"),
    row("cut short", *BEHIND, CUT, verdict="unknown", says="cut short"),
)
def test_edits_reach_set(steps, verdict, says):
    assert_judged(EditsReachSet, steps, verdict, says)


METADATA = {"labels": {"map": "dust"}, "annotations": {"why": "fun"}}
PORT = {"name": "game", "containerPort": 7654, "protocol": "TCP"}
SPEC = {"ports": [PORT], "health": {"periodSeconds": 9}}
TEMPLATE = {"template": {"metadata": METADATA, "spec": SPEC}}
SET = old(TEMPLATE | SPREAD)


def made(metadata=METADATA, **changes):
    step = server("Creating", owner="old", **metadata)
    step["object"]["spec"] = SPEC | SPREAD | changes
    return step


def naming(container, *containers):
    pod = {"spec": {"containers": [{"name": each} for each in containers]}}
    return old(SPREAD | {"template": {"spec": {"container": container, "template": pod}}})


PACKED = made(scheduling="Packed")


@table(
    row("all of it", SET, made(), verdict="valid"),
    row("and defaults", SET, made(container="game", ports=[PORT | {"hostPort": 7001}]), verdict="valid"),
    row(
        "no label",
        SET,
        made(METADATA | {"labels": {}}),
        verdict="invalid",
        says='label map is null and should be "dust"',
    ),
    row("no annotation", SET, made(METADATA | {"annotations": {}}), verdict="invalid", says="annotation why"),
    row(
        "another Fleet's label",
        SET,
        made({"labels": {"agones.dev/fleet": ""}}),
        verdict="invalid",
        says="agones.dev/fleet",
    ),
    row("other health settings", SET, made(health={}), verdict="invalid", says="health.periodSeconds is 5"),
    row("another protocol", SET, made(ports=[PORT | {"protocol": "UDP"}]), verdict="invalid", says="ports[0].protocol"),
    row("another container", naming("game", "aid", "game"), made(container="aid"), verdict="invalid", says="container"),
    row("an only container is the game's", naming("misspelt", "game"), made(container="game"), verdict="valid"),
    row("no port", SET, made(ports=[]), verdict="invalid", says="ports[0].name"),
    row("other scheduling", SET, PACKED, verdict="invalid", says='scheduling is "Packed"'),
    row("the set is seen late", PACKED, wait(20), SET, verdict="invalid"),
    row("it has just changed", old(TEMPLATE), SET, wait(10), PACKED, verdict="valid"),
    row("it changed long ago", old(TEMPLATE), SET, wait(60), PACKED, verdict="invalid"),
    row("its change is seen late", SET, PACKED, wait(10), old(TEMPLATE), verdict="valid"),
    row("a later edit is the user's own", SET, made(), made(health={}), verdict="valid"),
    row("a gap hides the set", SET, PACKED, gap("gameserverset", SET), verdict="not-checked"),
    row("a gap long ago", SET, gap("gameserverset", SET), wait(60), PACKED, verdict="invalid"),
    row("observed", OBSERVED, SET, PACKED, verdict="not-checked"),
    row("cut short", SET, PACKED, CUT, verdict="unknown", says="cut short"),
)
def test_template_followed(steps, verdict, says):
    assert_judged(TemplateFollowed, steps, verdict, says)


FULL = (controller(change="listed"), server_set("old", 2), *servers("old", "AS"))
BUSY = [server("Ready", "other", owner=None)] * 800
ONE_MORE = server("Creating", "more", owner="old")


@table(
    row("just enough", *FULL, verdict="valid"),
    row("one more", *FULL, ONE_MORE, verdict="invalid", says="created more when it asked for 2 and had 2"),
    *(
        row(f"for one that is {state}", *FULL, server(state, "old-1", owner="old"), ONE_MORE, verdict="valid")
        for state in ("Unhealthy", "Error", "Shutdown")
    ),
    row(
        "for one being deleted",
        *FULL,
        server("Allocated", "old-0", owner="old", deleting=True),
        ONE_MORE,
        verdict="valid",
    ),
    *(
        row(
            f"{writer} brought one back {seconds} s ago",
            *FULL,
            server("Shutdown", "old-1", owner="old"),
            server("Allocated", "old-1", owner="old", by=writer),
            wait(seconds),
            ONE_MORE,
            verdict=verdict,
        )
        for writer, seconds, verdict in (
            ("kubectl", 1, "valid"),
            ("kubectl", 60, "invalid"),
            ("allocator", 1, "invalid"),
        )
    ),
    row("the set's growth is seen late", *FULL, ONE_MORE, wait(10), server_set("old", 3), verdict="valid"),
    row("it grows much later", *FULL, ONE_MORE, wait(60), server_set("old", 3), verdict="invalid"),
    row("it has just shrunk", server_set("old", 3), *FULL, wait(10), ONE_MORE, verdict="valid"),
    row("it shrank long ago", server_set("old", 3), *FULL, wait(60), ONE_MORE, verdict="invalid"),
    row("the controller restarts", *FULL, ONE_MORE, controller(1), verdict="valid"),
    row("it restarted long ago", *FULL, controller(1), wait(60), ONE_MORE, verdict="invalid"),
    row("a gap hides a restart", *FULL, ONE_MORE, gap("system-pod", controller(1)), verdict="valid"),
    row("or still may", *FULL, ONE_MORE, gap("system-pod", FULL[0], finished=False), verdict="valid"),
    row("it hid none", *FULL, gap("system-pod", FULL[0]), wait(60), ONE_MORE, verdict="invalid"),
    row("a creation may have timed out", *FULL, *BUSY, ONE_MORE, verdict="valid"),
    row("it hears no reply", *FULL, *under("lose-replies", component("controller"), ONE_MORE), verdict="valid"),
    row("a gap hides the set", *FULL, ONE_MORE, gap("gameserverset", FULL[1]), verdict="valid"),
    row("cut short", *FULL, ONE_MORE, CUT, verdict="unknown", says="cut short"),
)
def test_replicas_not_exceeded(steps, verdict, says):
    assert_judged(ReplicasNotExceeded, steps, verdict, says)
