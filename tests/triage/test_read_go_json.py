import json
from datetime import UTC, datetime

from reading import HANG, PANIC, events, read


def test_reruns_and_interleaved_packages():
    first = events("TestJoin", "fail", "    a_test.go:3: seat is taken\n") + events(None, "fail")
    other = events("TestJoin", "skip", package="other") + events(None, "pass", package="other")
    mixed = "".join(a + b for a, b in zip(first.splitlines(True), [*other.splitlines(True), ""], strict=True))

    found = read(mixed + events("TestJoin", "pass") + events(None, "pass"))

    assert [(each.package, each.outcome, each.seconds) for each in found.attempts] == [
        ("other", "skipped", 1.5),
        ("arena", "failed", 1.5),
        ("arena", "passed", 1.5),
    ]
    assert (found.reasons, found.packages) == ({"TestJoin": "seat is taken"}, {})
    assert (found.source.format, found.source.unread) == ("go-test-json", [])
    assert int(found.source.when) == datetime(2031, 1, 2, 3, 4, 5, tzinfo=UTC).timestamp()


def test_a_long_line_comes_in_pieces_and_may_be_coloured():
    pieces = ["    a_test.go:3: \x1b[31mseat", " is ", "taken\x1b[0m\n"]
    log = "".join(json.dumps({"Action": "output", "Test": "TestJoin", "Output": each}) + "\n" for each in pieces)

    assert read(log + '{"Action":"fail","Test":"TestJoin"}\n').reasons == {"TestJoin": "seat is taken"}


def test_a_subtests_panic_is_printed_as_its_parents():
    found = read(events("TestPick/empty", "fail") + events("TestPick", "fail", PANIC) + events(None, "fail"))

    assert list(found.reasons) == ["TestPick/empty"]
    assert found.reasons["TestPick/empty"].endswith("(in Deck.draw)")


def test_a_test_that_hung_has_no_last_event():
    found = read(events("TestMatch", None) + events("TestMatch/endless", None, HANG) + events(None, "fail"))

    assert (found.reasons, found.packages) == ({"TestMatch/endless": "test timed out: TestMatch/endless hung"}, {})


def test_a_package_that_imports_a_broken_one():
    found = read(
        '{"ImportPath":"arena/deck","Action":"build-output","Output":"# arena/deck\\n"}\n'
        '{"ImportPath":"arena/deck","Action":"build-output","Output":"deck.go:3:2: undefined: shuffle\\n"}\n'
        '{"ImportPath":"arena/deck","Action":"build-fail"}\n'
        '{"Action":"fail","Package":"arena/match","FailedBuild":"arena/deck"}\n'
    )

    assert found.packages == {"arena/match": "build failed: undefined: shuffle"}


def test_says_what_it_could_not_read():
    found = read(events("TestJoin", "pass") + "stray words\n" + events("TestRank", "pass")[:-20])

    assert found.outcomes[0] == ("TestJoin", "passed")
    assert ["not one" in found.source.unread[0], "cut short" in found.source.unread[1]] == [True, True]
