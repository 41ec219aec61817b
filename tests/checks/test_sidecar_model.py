"""The model of the sidecar's counters and lists, through the four checks that ask it."""

import pytest
from fault_steps import begun, healed, landed, outage, sidecar, under
from history_builder import CUT, SETTLED, allocate, awaited_after_each, complete, gap, gates, history, server, wait
from sdk_steps import (
    AT_REST,
    ask,
    call,
    edit,
    players,
    read_players,
    read_rooms,
    rooms,
    sidecar_restarted,
    together,
    update_players,
    update_rooms,
)

from agonize.checks.judge import judge
from agonize.checks.sdk.conserved import CountersConserved
from agonize.checks.sdk.replies import SdkCallsAccepted, SdkReadsOwnWrites, SdkRepliesTrue

CHECKS = ACCEPTED, REPLIES, READS, CONSERVED = SdkCallsAccepted, SdkRepliesTrue, SdkReadsOwnWrites, CountersConserved
UNKNOWN = ask("lost", "PATCH", "/v1beta1/counters/rooms", {"countDiff": 1}), complete("lost", "unknown")


def at(count, op="1", capacity=5):
    return server("Allocated", op=op, **rooms(count, capacity))


def holding(values, op="1"):
    return server("Allocated", op=op, **players(values))


def both(count, values):
    return server("Allocated", op="1", **rooms(count), **players(values))


def up(to, by=1, **options):
    return update_rooms(to, countDiff=by, **options)


def add(value, to="", **options):
    return update_players("add", value, to, **options)


def remove(value, to="", **options):
    return update_players("remove", value, to, **options)


def judged(*steps):
    return judge(history(*steps, *AT_REST), CHECKS)


def rows(table):
    return pytest.mark.parametrize("row", table.values(), ids=table)


@rows(
    {
        "a batch": (at(0), *up(1), *up(2), *up(1, -1), *read_rooms(1), at(1), *read_rooms(1)),
        "a batch that cancels out": (at(1), *up(2), *up(1, -1)),
        "two batches, both seen late": (at(0), *up(1), *up(3, 2), at(1), at(3)),
        "written before the answer": (at(0), up(1)[0], at(1), up(1)[1]),
        "an allocation comes between call and write": (at(1), *up(0, -1), at(2, "2"), at(1, "2")),
        "the sidecar has yet to see an allocation": (at(1), at(3, "2"), *up(2), at(4, "2")),
        "it sees one before the watch does": (at(1), *up(4), at(3, "2"), at(4, "2")),
        "cut at the capacity": (at(4), *up(5), at(5, "2"), *read_rooms(5)),
        "a count is set": (at(0), *up(1), *update_rooms(4, count=4), *up(5), at(5)),
        "a capacity cuts the count": (at(5), *update_rooms(3, 3, capacity=3), *up(2, -1, of=3), at(2, capacity=3)),
        "refusals at both bounds": (at(4), *up(0, 2, status=500), *up(0, -5, status=500)),
        "no such counter": (holding(""), *up(0, status=500)),
        "a patch": (at(0), *up(1), edit({"status": rooms(3)}), at(3), at(4)),
        "the sidecar is first to write a part of a patch": (
            *(both(0, ""), *up(1), edit({"status": rooms(1) | players("a")}), both(1, ""), both(1, "a")),
            complete("edit", resourceVersion="3"),
        ),
        "an unknown outcome that happened": (at(0), *UNKNOWN, *read_rooms(1), at(1)),
        "one that did not": (at(0), *UNKNOWN, *up(1), at(1)),
        "one that happened late": (at(0), *UNKNOWN, *read_rooms(0), *read_rooms(1), at(1)),
        "a restart is seen late": (at(1), *up(2), *read_rooms(1), sidecar_restarted()),
        "a kill": (at(0), *up(1), begun("kill", sidecar()), *read_rooms(0), landed(), healed()),
        "cut off, it reads an old value": (at(1), at(2, "2"), *under("partition", sidecar(), wait(40), *read_rooms(1))),
        "calls at once": (at(0), *together(up(2), up(0, 4, status=500), up(1), at_once=True), at(2)),
        "calls in a burst": (at(0), *together(up(1), read_rooms(1), up(2)), at(1), at(2)),
        "two commands overlap": (at(0), up(2, op="a")[0], *up(1), up(2, op="a")[1], at(2)),
        "a list": (
            holding("a"),
            *add("x", "ax"),
            *remove("a", "x"),
            *add("a", "xa"),
            *read_players("xa"),
            holding("xa"),
        ),
        "a list's refusals": (holding("abc"), *add("a", status=500), *add("x", status=500), *remove("x", status=500)),
        "an allocation fills a list first": (holding(""), *add("x", "x"), holding("abc", "2")),
        "a list is overwritten, with an empty reply": (
            *(holding("ab"), *call("PATCH", "/v1beta1/lists/players", {"values": ["c", "b"]}), holding("bc")),
        ),
    }
)
def test_what_a_plain_counter_or_list_can_do_is_valid(row):
    judgement = judged(*row)

    assert (judgement.verdict, judgement.violations, judgement.doubts) == ("valid", [], [])


SET_EARLIER = at(0), *update_rooms(0, 9, capacity=9), at(0, capacity=9), wait(60)


@rows(
    {
        "applied three times, after a capacity": (
            CONSERVED,
            "to 3 of 9, not to 1",
            *SET_EARLIER,
            *up(1, of=9),
            at(3, capacity=9),
        ),
        "lost, after a capacity": (CONSERVED, "should be 1 of 9", *SET_EARLIER, *up(1, of=9)),
        "lost, long before the end": (
            CONSERVED,
            "should be 1",
            at(0),
            *up(1),
            wait(600),
            server("Shutdown", op="1", **rooms(0)),
        ),
        "lost, after a restart": (CONSERVED, "should be 1", at(0), *up(1), sidecar_restarted(), *up(1)),
        "stored twice": (CONSERVED, "no pending call", at(0), *up(1), at(1), at(2)),
        "the middle one is lost": (CONSERVED, '{"countDiff": 2} was lost', at(0), *up(1), *up(3, 2), *up(4), at(2)),
        "an allocation is undone": (CONSERVED, "from 3 of 5 to 1", at(2), *up(1, -1), at(3, "2"), at(1, "2")),
        "refused, yet applied": (CONSERVED, "no pending call", at(5), *up(0, status=500), at(6)),
        "not what a patch asked for": (CONSERVED, "to 2", at(0), *read_rooms(0), edit({"status": rooms(4)}), at(2)),
        "a read of what a later patch asks for": (
            READS,
            "as 4",
            at(0),
            *read_rooms(4),
            edit({"status": rooms(4)}),
            at(4),
        ),
        "a refusal that only a later patch explains": (
            *(ACCEPTED, "refused", at(0), *up(0, status=500), *read_rooms(0), edit({"status": rooms(5)}), at(5)),
        ),
        "another value goes": (CONSERVED, "to [x] of 3, not to [a, x]", holding("a"), *add("x", "ax"), holding("x")),
        "an addition is replayed": (
            CONSERVED,
            "no pending",
            holding(""),
            *add("x", "x"),
            holding("x"),
            holding("", "2"),
            holding("x", "2"),
        ),
        "a patch's value returns": (
            *(CONSERVED, "from 4 of 5 to 3", at(0), *read_rooms(0), edit({"status": rooms(3)}), at(3)),
            *(complete("edit", resourceVersion="2"), *up(4), at(4), at(3)),
        ),
        "a read after a refused allocation": (
            *(READS, "as 4 of 5, not 1 of 5", at(1), allocate("2", counters={"rooms": {}}), complete("2", "failed")),
            *read_rooms(4),
        ),
        "a read lacks a pending write": (READS, "as 1 of 5, not 2", at(1), *up(2), *read_rooms(1), wait(0.4), at(2)),
        "a stale read": (READS, "as 1 of 5, not 2", at(1), at(2, "2"), wait(40), *read_rooms(1)),
        "a read goes back": (READS, "as 1 of 5", at(1), at(2, "2"), *read_rooms(2), *read_rooms(1)),
        "a read far ahead": (READS, "as 2 of 5", at(1), *read_rooms(2), wait(40), at(2, "2")),
        "a read before a kill": (
            READS,
            "as 0",
            at(0),
            *up(1),
            *read_rooms(0),
            *under("kill", sidecar()),
            sidecar_restarted(),
        ),
        "a read, long after a partition": (
            READS,
            "as 0",
            at(1),
            *under("partition", sidecar()),
            wait(60),
            *read_rooms(0),
        ),
        "a legal call is refused": (ACCEPTED, "with counter rooms at 1 of 5", at(1), *up(0, status=500)),
        "an addition to a full list": (REPLIES, "the list is full", holding("abc"), *add("x", "abcx")),
        "a repeated value": (REPLIES, "has that value", holding("a"), *add("a", "a")),
        "past the capacity": (REPLIES, "6 of 5", at(5), *up(5)),
        "a reply says 999": (REPLIES, "with 999 of 5, not 2 of 5", at(1), *up(999), at(2)),
        "the same reply twice, at once": (
            REPLIES,
            "with 1 of 5, not 2",
            at(0),
            *together(up(1), up(1), at_once=True),
            at(2),
        ),
        "a burst out of order": (REPLIES, "with 2 of 5, not 1", at(0), *together(up(2), up(3)), at(2)),
    }
)
def test_each_wrong_behaviour_is_a_violation_and_no_known_fault(row):
    check, says, *steps = row

    first, *later = sorted(judged(*steps).violations, key=lambda each: each.check != check.name)

    assert (first.check, first.known_fault) == (check.name, None)
    assert says in first.message
    assert check.name not in [each.check for each in later]


@pytest.mark.parametrize(
    ("steps", "says"),
    [
        ((at(0), *up(1), SETTLED), "only 0 s"),
        ((at(0), *up(1), CUT), "cut short"),
        ((at(1), *read_rooms(2), CUT), "cut short"),
        ((at(0), *up(1), gap("gameserver", at(2, "2")), *AT_REST), "gap"),
        ((at(1), *up(2), gap("gameserver", at(1, "2")), *AT_REST), "gap"),
        ((at(1), *read_rooms(2), gap("gameserver", at(3)), *AT_REST), "gap"),
        ((at(1), *up(2), *read_rooms(1), gap("pod", finished=False)), "gap"),
    ],
)
def test_what_the_history_may_hide_is_unknown(steps, says):
    judgement = judge(history(*steps), CHECKS)

    assert judgement.verdict == "unknown"
    assert says in " ".join(judgement.doubts)


def test_judging_goes_on_after_a_gap_and_after_a_violation():
    steps = (
        at(0),
        *up(1),
        gap("gameserver", at(1, "2")),
        wait(80),
        *read_rooms(4),
        *up(2),
        at(2, "2"),
        *up(9),
        at(3, "2"),
    )

    assert [each.check for each in judged(*steps).violations] == [REPLIES.name, READS.name]


def test_a_sidecar_that_ends_with_its_pod_excuses_nothing():
    ended = sidecar_restarted()
    ended["object"]["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"

    assert [each.check for each in judged(at(1), *up(2), *read_rooms(1), ended).violations] == [READS.name]


def test_too_many_states_are_unknown(monkeypatch):
    monkeypatch.setattr("agonize.model.sidecar.register.STATE_LIMIT", 50)

    judgement = judged(at(0), *UNKNOWN * 5)

    assert judgement.verdict == "unknown"
    assert "could be in more than" in judgement.doubts[0]


def test_changes_that_cancel_out_are_forgotten(monkeypatch):
    monkeypatch.setattr("agonize.model.sidecar.register.STATE_LIMIT", 50)
    there_and_back = *update_rooms(1, countDiff=1), *update_rooms(0, countDiff=-1), wait(40)

    assert judged(at(0), *there_and_back * 60).verdict == "valid"


def test_calls_are_counted_as_judged_or_skipped():
    tallies = judged(at(0), *up(1), *read_rooms(1), *UNKNOWN, at(1)).tallies

    assert (tallies[READS.name].judged, tallies[REPLIES.name].judged) == (1, 1)
    assert tallies[REPLIES.name].skipped == {"the call got no answer": 1}


def test_with_the_gate_off_nothing_is_judged():
    assert judged(gates(CountsAndLists=False), at(1), *up(0, status=500)).verdict == "not-checked"


def test_an_increment_is_awaited_until_it_shows():
    assert [len(goals) for goals in awaited_after_each(CONSERVED, at(0), *up(1), at(1))] == [0, 0, 1, 0]


GROWN_AND_CUT = update_rooms(5, 9, capacity=9), update_rooms(3, 3, capacity=3)
CUT_TO_3 = at(5, capacity=10), *update_rooms(3, 3, capacity=3)
OUT_OF_RANGE = "out of range. Found Count: {}, Capacity: 3"
BLANK = {"name": "", "capacity": "0"}
TWICE = (*up(1), at(1), at(2))


def reads(*counts):
    return together(*map(read_rooms, counts))


def lossy(*steps, name="a"):
    return under("lose-replies", sidecar(name), *steps)


@rows(
    {
        "zeros": (
            "counter-update-answers-zeros",
            at(1),
            *call("PATCH", "/v1beta1/counters/rooms", {"countDiff": 1}, reply=BLANK),
            at(2),
        ),
        "a count of zero": (None, at(1), *up(0), at(2)),
        "an empty list": (
            "list-update-answers-empty",
            holding(""),
            *call("POST", "/v1beta1/lists/players:addValue", {"value": "x"}, reply=BLANK),
            holding("x"),
        ),
        "kept in the reply": ("removal-reply-keeps-value", holding("a"), *add("x", "ax"), *remove("x", "ax")),
        "two get the last place": (
            "list-calls-race",
            *(holding("ab"), *together(add("x", "abx"), add("y", "aby"), at_once=True), holding("abx")),
        ),
        "one after the other": (
            None,
            holding("ab"),
            *together(add("x", "abx"), add("y", "aby")),
            wait(1),
            holding("abx"),
        ),
        "a value is removed twice": (
            "list-calls-race",
            *(holding("ax"), *together(remove("x", "a"), remove("x", "a"), at_once=True), holding("a")),
        ),
        "and one reply keeps it": (
            "removal-reply-keeps-value",
            *(holding("a"), *add("x", "ax"), *together(remove("x", "ax"), remove("x", "a"), at_once=True)),
        ),
        "a stored one is kept": (None, holding("ax"), *remove("x", "ax"), holding("a")),
        "a decrement is refused": (
            "cut-count-refuses-decrement",
            *CUT_TO_3,
            *up(0, -1, status=500, message=OUT_OF_RANGE.format(4)),
            at(3, capacity=3),
        ),
        "for another reason": (
            None,
            *CUT_TO_3,
            *up(0, -1, status=500, message=OUT_OF_RANGE.format(6)),
            at(3, capacity=3),
        ),
        "the count returns": ("cut-count-returns", *CUT_TO_3, *update_rooms(5, 10, capacity=10)),
        "it returns among calls at once": (
            "cut-count-returns",
            at(5),
            *together(*GROWN_AND_CUT, at_once=True),
            at(5, capacity=9),
        ),
        "and nothing is left to store": (
            "cut-count-returns",
            at(5, capacity=9),
            *together(*GROWN_AND_CUT, at_once=True),
            wait(60),
        ),
        "the last of a burst is lost": (None, at(5), *together(*GROWN_AND_CUT), at(5, capacity=9)),
        "another count comes": (None, *CUT_TO_3, *update_rooms(6, 10, capacity=10), at(6, capacity=10)),
        "a read as the batch is written": (
            "read-misses-written-batch",
            at(0),
            *up(1),
            read_rooms(0)[0],
            at(1),
            read_rooms(0)[1],
        ),
        "one of a burst, seen late": ("read-misses-written-batch", at(0), *up(1), *reads(1, 0, 1), wait(10), at(1)),
        "the last of a burst": ("read-misses-written-batch", at(0), *up(1), *reads(1, 0), wait(10), at(1)),
        "a burst that ends before that": (None, at(0), *together(up(1), read_rooms(0)), wait(0.4), at(1)),
        "a read well before that": (None, at(0), *up(1), *read_rooms(0), wait(0.4), at(1)),
        "a read of another value then": (None, at(0), *up(1), read_rooms(3)[0], at(1), read_rooms(3)[1]),
        "a lost reply": ("lost-reply-repeats-count", at(0), *lossy(*TWICE)),
        "an outage": ("lost-reply-repeats-count", at(0), *outage(*TWICE)),
        "read twice": ("lost-reply-repeats-count", at(0), *lossy(*up(1), at(1), *read_rooms(2)), at(2)),
        "from 1 to 4": (None, at(0), *lossy(*up(1), at(1), at(4))),
        "100 s later": (None, at(0), *lossy(*up(1), at(1)), wait(100), at(2)),
        "another sidecar's": (None, at(0), *lossy(*TWICE, name="b")),
        "before the write": (None, at(0), *lossy(), wait(15), *TWICE),
        "after both": (None, at(0), *TWICE, *lossy()),
    }
)
def test_a_known_fault_is_named_only_by_its_exact_marks(row):
    fault, *steps = row

    assert [each.known_fault for each in judged(*steps).violations] == [fault]


def test_several_stale_reads_in_a_row_are_not_the_race_with_a_write():
    asked, answered = reads(1, 0, 0, 1)

    assert {each.known_fault for each in judged(at(0), *up(1), asked, at(1), answered).violations} == {None}


def test_a_cut_count_that_returns_is_named_though_an_overlapping_call_could_have_come_first():
    asked, answered = together(update_rooms(0, 0, capacity=0), update_rooms(5, 5, capacity=5))

    found = judged(at(5), asked, *up(0, -5), answered, wait(1), at(0)).violations

    assert found[0].known_fault == "cut-count-returns"
    assert {each.known_fault for each in found} == {"cut-count-returns"}


def test_of_calls_that_overlap_the_one_that_holds_up_the_others_is_blamed():
    """The second removal is rightly refused, but only after the other command's, whose reply is wrong."""
    asked, answered = together(add("x", "x"), remove("x", status=500))
    other = remove("x", "x")

    [violation] = judged(holding(""), asked, *other, answered).violations

    assert violation.known_fault == "removal-reply-keeps-value"
