import pytest
from allocation_steps import ONE_ALLOCATOR, SECOND_ALLOCATOR, ask, handing_out, in_a_load
from fault_steps import component, under
from history_builder import CUT, assert_verdict, case, complete, deleted, gap, gates, granted, server, table, wait
from sdk_steps import faults_named, judgement_of, players, rooms

from agonize.checks.allocation.best import BestServerChosen
from agonize.model.allocation.ranking import OWN_NODE_ANNOTATION

SNOW, DUST = ({"labels": {"map": name}} for name in ("snow", "dust"))
SNOW_FIRST = [{"matchLabels": each["labels"]} for each in (SNOW, DUST)]
TAKEN, BETTER = server("Ready", **DUST), server("Ready", "b", **SNOW)
ASK, WRITE, REPLY = ask("1", selectors=SNOW_FIRST), server("Allocated", op="1", **DUST), granted("1")
MISS, KNOWN = (ASK, WRITE, REPLY), handing_out("probe")
BOTH = (*ONE_ALLOCATOR, TAKEN, BETTER)
RIVAL = ask("2", selectors=SNOW_FIRST[:1])


@table(
    case("it handed out a later server", *BOTH, *KNOWN, *MISS, verdict="invalid", says="selector 1, against 2"),
    case("it took a later version", BETTER, TAKEN, *MISS, verdict="invalid", says="demo/b was on offer"),
    case("nothing has changed for long", TAKEN, BETTER, wait(40), *MISS, verdict="invalid"),
    case("cut short after a lone request", BETTER, TAKEN, ASK, WRITE, CUT, verdict="invalid"),
    case("the better one is too new", *BOTH, wait(20), *MISS, verdict="not-checked"),
    case("it is newer than the proof", *BOTH[:-1], *KNOWN, BETTER, *MISS, verdict="not-checked"),
    case("it came after the request", ASK, BETTER, TAKEN, WRITE, REPLY, verdict="not-checked"),
    case("another replica gave the proof", SECOND_ALLOCATOR, *BOTH, *KNOWN, *MISS, verdict="not-checked"),
    case("another route gave it", *BOTH, *handing_out("probe", "kubernetes"), *MISS, verdict="not-checked"),
    case("REST and gRPC share a cache", *BOTH, *handing_out("probe", "rest"), *MISS, verdict="invalid"),
    case("a replica has come since", *BOTH, *KNOWN, SECOND_ALLOCATOR, *MISS, verdict="not-checked"),
    case("a write may have failed", BETTER, TAKEN, RIVAL, complete("2", "unknown"), *MISS, verdict="not-checked"),
    case("judging resumes after that", RIVAL, complete("2", "unknown"), BETTER, TAKEN, *MISS, verdict="invalid"),
    case("a fault", BETTER, TAKEN, *under("partition", component("allocator")), *MISS, verdict="not-checked"),
    case(
        "long after it", *under("partition", component("allocator")), wait(80), BETTER, TAKEN, *MISS, verdict="invalid"
    ),
    case("a gap", BETTER, TAKEN, ASK, gap("gameserver", BETTER, WRITE), REPLY, verdict="not-checked"),
    case("a load", BETTER, TAKEN, in_a_load(ASK), WRITE, REPLY, verdict="not-checked"),
    case("it is being deleted", server("Ready", "b", deleting=True, **SNOW), TAKEN, *MISS, verdict="not-checked"),
    case(
        "a rival had it",
        *(BETTER, TAKEN, RIVAL, *MISS, granted("2", "b"), server("Allocated", "b", op="2", **SNOW)),
        verdict="not-checked",
    ),
    case("the rival did not", BETTER, TAKEN, RIVAL, *MISS, complete("2", "failed"), verdict="invalid"),
    case("cut short with a rival", BETTER, TAKEN, RIVAL, *MISS, complete("2", "failed"), CUT, verdict="not-checked"),
    case(
        "the first selector wins",
        *(TAKEN, BETTER, ASK, server("Allocated", "b", op="1", **SNOW), granted("1", "b")),
        verdict="valid",
    ),
    case(
        "Allocated was asked for first",
        *(server("Allocated", "b"), TAKEN, ask("1", states=["Allocated", "Ready"]), WRITE, REPLY),
        verdict="invalid",
    ),
    case(
        "an Allocated version may be the allocator's own",
        *(BETTER, server("Allocated", op="0"), ask("1", states=["Ready", "Allocated"]), WRITE, REPLY),
        verdict="not-checked",
    ),
)
def test_a_choice_is_judged_where_it_is_certain(steps, verdict, says):
    assert_verdict(BestServerChosen, steps, verdict, says)


def by(kind, order=None):
    return {"type": kind, "key": {"Counter": "rooms", "List": "players"}[kind], "order": order}


def choosing(taken, other, *priorities, **spec):
    request = ask("1", priorities=list(priorities), **spec)
    return server("Ready", "b", **other), server("Ready", **taken), request, server("Allocated", op="1", **taken), REPLY


FAR, SEATS = {"nodeName": "node-2"}, {"players": {"capacity": 4}}


@table(
    case("least room", *choosing(rooms(1, 2), rooms(7, 9), by("Counter")), verdict="valid"),
    case("not least", *choosing(rooms(7, 9), rooms(1, 2), by("Counter")), verdict="invalid", says="1, against 2"),
    case("most room", *choosing(players("", 2), players("xy"), by("List", "Descending")), verdict="valid"),
    case("not most", *choosing(players("xy"), players("", 2), by("List", "Descending")), verdict="invalid"),
    case("a tie is free", *choosing(rooms(1, 3), rooms(2, 4), by("Counter")), verdict="not-checked"),
    case(
        "a tie goes to the next",
        *choosing(rooms(1) | players(""), rooms(1) | players("x"), by("Counter"), by("List")),
        verdict="invalid",
        says="list players",
    ),
    case(
        "the first outweighs the next",
        *choosing(rooms(2) | players(""), rooms(1) | players("x"), by("Counter"), by("List")),
        verdict="valid",
    ),
    case("lacking it, Ascending", *choosing({}, rooms(1), by("Counter")), verdict="invalid", says="none of that name"),
    case("lacking it, Descending", *choosing({}, rooms(1), by("Counter", "Descending")), verdict="invalid"),
    case("Packed on shared nodes", *choosing(rooms(1), rooms(2) | FAR, by("Counter")), verdict="not-checked"),
    case(
        "Distributed", *choosing(rooms(1), rooms(2) | FAR, by("Counter"), scheduling="Distributed"), verdict="invalid"
    ),
    case(
        "the gate is off",
        gates(CountsAndLists=False),
        *choosing(rooms(1), rooms(2), by("Counter")),
        verdict="not-checked",
    ),
    case("players come first", *choosing(rooms(1) | SEATS, rooms(2) | SEATS, by("Counter")), verdict="not-checked"),
)
def test_priorities(steps, verdict, says):
    assert_verdict(BestServerChosen, steps, verdict, says)


def on(node, state, name, **more):
    return server(state, name, nodeName=node, annotations={OWN_NODE_ANNOTATION: node}, **more)


def packing(*others, late=(), **spec):
    taking = (ask("1", **spec), on("x", "Allocated", "a", op="1"), REPLY)
    return *ONE_ALLOCATOR, on("x", "Ready", "a"), on("y", "Ready", "b", **rooms(1)), *others, *KNOWN, *late, *taking


IN_USE = on("y", "Allocated", "c")


@table(
    case("more Allocated", *packing(IN_USE), verdict="invalid", says="1 Allocated and 1 Ready servers, against 0"),
    case("more Ready", *packing(on("y", "Ready", "c")), verdict="invalid"),
    case("Allocated outweighs Ready", *packing(on("x", "Allocated", "c"), on("y", "Ready", "d")), verdict="valid"),
    case("the node outweighs a priority", *packing(on("x", "Ready", "c"), priorities=[by("Counter")]), verdict="valid"),
    case("equal nodes", *packing(priorities=[by("Counter")]), verdict="invalid", says="counter rooms"),
    case("one that is gone", *packing(IN_USE, deleted(IN_USE)), verdict="not-checked"),
    case("one that is Reserved", *packing(on("y", "Reserved", "c")), verdict="not-checked"),
    case("a count that is too new", *packing(late=[IN_USE]), verdict="not-checked"),
    case("Distributed", *packing(IN_USE, scheduling="Distributed"), verdict="not-checked"),
)
def test_nodes(steps, verdict, says):
    assert_verdict(BestServerChosen, steps, verdict, says)


def test_what_cannot_be_judged_is_counted():
    [tally] = judgement_of(BestServerChosen, TAKEN, BETTER, *MISS).tallies.values()

    assert tally.skipped == {"the allocator may not have known a better server": 1}


@pytest.mark.parametrize(("route", "fault"), [("kubernetes", "processor-ignores-required"), ("rest", None)])
def test_the_processor_ignores_preferred_too(route, fault):
    request = ask("1", route, selectors=None, preferred=SNOW_FIRST)

    assert faults_named(BestServerChosen, BETTER, TAKEN, request, WRITE | {"writer": "processor"}, REPLY) == [fault]
