"""The marks by which the known faults of the sidecar's counters and lists are told from new ones."""

from fault_steps import outage, sidecar, under
from history_builder import wait
from sdk_steps import (
    call,
    edit,
    read_rooms,
    rooms,
    together,
    update_rooms,
)
from sidecar_steps import add, at, holding, judged, remove, rows, up

GROWN_AND_CUT = update_rooms(5, 9, capacity=9), update_rooms(3, 3, capacity=3)
EMPTIED_AND_GROWN = together(update_rooms(0, 0, capacity=0), update_rooms(1, 5, capacity=5))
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
        "kept though it was stored before": (
            None,
            *(holding("a"), *add("x", "ax"), wait(0.5), holding("ax"), wait(10), *remove("x", "ax"), holding("a")),
        ),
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
        "it returns in a burst that an older count would explain": (
            "cut-count-returns",
            *(at(0), *update_rooms(0, 1, capacity=1), edit({"status": rooms(1)}), at(1)),
            *(EMPTIED_AND_GROWN[0], at(1, capacity=1), EMPTIED_AND_GROWN[1], at(1)),
        ),
        "and nothing is left to store": (
            "cut-count-returns",
            at(5, capacity=9),
            *together(*GROWN_AND_CUT, at_once=True),
            wait(60),
        ),
        "a burst that is never stored": (
            None,
            at(3),
            *together(*(update_rooms(1, each, capacity=each) for each in (1, 5, 4))),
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
        "an update as the batch is written": (
            "read-misses-written-batch",
            *(holding(""), *add("a", "a"), add("b", "b")[0], holding("a"), add("b", "b")[1], wait(0.5), holding("ab")),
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


def test_a_right_call_before_a_wrong_one_is_not_blamed_though_later_versions_could_have_come_first():
    first = together(remove("x"), add("x", "x"), remove("x", "x"))
    later = (holding("ax", op="2"), holding("a", op="2"))

    found = judged(holding("x"), *first, *later).violations

    assert [each.known_fault for each in found] == ["removal-reply-keeps-value"]


def test_a_call_with_no_answer_is_not_taken_to_have_worked_just_to_explain_a_known_refusal():
    path, refusal = "/v1beta1/lists/players", {"message": "no gameservers for fleet"}
    unanswered = call("PATCH", path, {"capacity": 0}, status=0)
    refused = call("PATCH", path, {"values": ["a"]}, status=500, reply=refusal)

    found = judged(holding("ab"), *unanswered, *refused, *remove("b", "a"), holding("a")).violations

    assert [each.known_fault for each in found] == ["list-capacity-refused"]


def test_a_list_whose_change_is_never_stored_has_no_marks_of_a_counter():
    assert [each.known_fault for each in judged(holding("a"), *add("x", "ax")).violations] == [None]


def test_a_value_that_is_removed_twice_and_kept_in_one_reply_shows_both_faults():
    found = judged(holding("a"), *add("x", "ax"), *together(remove("x", "ax"), remove("x", "a"), at_once=True))

    assert {each.known_fault for each in found.violations} == {"removal-reply-keeps-value", "list-calls-race"}


def test_a_removal_that_is_lost_is_more_than_a_reply_that_keeps_the_value():
    found = judged(holding("a"), *add("x", "ax"), *remove("x", "ax"), wait(0.5), holding("ax"))

    assert [each.known_fault for each in found.violations] == ["removal-reply-keeps-value", None]


def test_a_known_fault_that_keeps_showing_does_not_hide_another_wrong_reply():
    known = (*add("x", "ax"), *remove("x", "ax")) * 7

    found = judged(holding("a"), *known, *add("y", "b"), holding("ay")).violations

    assert [each.known_fault for each in found] == [*["removal-reply-keeps-value"] * 5, None]
