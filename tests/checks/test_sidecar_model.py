"""The model of the sidecar's counters and lists, through the four checks that ask it."""

import pytest
from fault_steps import begun, healed, landed, sidecar, under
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
    update_rooms,
)
from sidecar_steps import ACCEPTED, CHECKS, CONSERVED, READS, REPLIES, add, at, both, holding, judged, remove, rows, up

from agonize.checks.judge import judge

UNKNOWN = ask("lost", "PATCH", "/v1beta1/counters/rooms", {"countDiff": 1}), complete("lost", "unknown")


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
        **{
            f"a user sets a count after a capacity of 0, and {count} is left": (
                *(at(0), *update_rooms(0, 0, capacity=0), *update_rooms(0, 2, capacity=2)),
                *(edit({"status": rooms(1)}), at(1), at(count, capacity=2)),
            )
            for count in (0, 1)
        },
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
    monkeypatch.setattr("agonize.model.sidecar.search.STATE_LIMIT", 50)

    judgement = judged(at(0), *UNKNOWN * 5)

    assert judgement.verdict == "unknown"
    assert "could be in more than" in judgement.doubts[0]


@pytest.mark.parametrize(("rest", "verdict"), [((), "unknown"), ((wait(200), at(2), wait(200)), "invalid")])
def test_a_value_that_starts_afresh_is_blamed_again_only_once_its_old_calls_are_long_past(monkeypatch, rest, verdict):
    monkeypatch.setattr("agonize.model.sidecar.search.STATE_LIMIT", 50)
    forgotten = at(0), *UNKNOWN * 5, *update_rooms(2, count=2), SETTLED

    judgement = judged(*forgotten, *read_rooms(2), at(2), *rest, *update_rooms(1, count=1), at(3), at(1))

    assert judgement.verdict == verdict


def test_changes_that_cancel_out_are_forgotten(monkeypatch):
    monkeypatch.setattr("agonize.model.sidecar.search.STATE_LIMIT", 50)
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
