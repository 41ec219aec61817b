import pytest
from reading import ASSERTION, HANG, PANIC, RACE, read

from agonize.triage.readers.go import open_tests


def test_counts_every_attempt_and_gives_it_the_package_that_is_named_last():
    found = read(
        "=== RUN   TestJoin\n--- PASS: TestJoin (0.50s)\n"
        "=== RUN   TestRank\n    rank_test.go:4: needs a cluster\n--- SKIP: TestRank (0.00s)\n"
        "PASS\nok  \tarena/lobby\t0.6s\n"
        "=== RUN   TestJoin\n    join_test.go:9: the lobby is full\n--- FAIL: TestJoin (2.25s)\n"
        "FAIL\nFAIL\tarena/match\t2.3s\nFAIL\n"
    )

    assert [(each.package, each.test, each.outcome, each.seconds) for each in found.attempts] == [
        ("arena/lobby", "TestJoin", "passed", 0.5),
        ("arena/lobby", "TestRank", "skipped", 0),
        ("arena/match", "TestJoin", "failed", 2.25),
    ]
    assert found.attempts[2].excerpt == "join_test.go:9: the lobby is full"
    assert (found.source.format, found.source.lists_passes, found.source.unread) == ("go-test-text", True, [])


def test_without_verbose_messages_follow_results_and_indentation_tells_whose_they_are():
    found = read(
        "--- FAIL: TestSeats (0.00s)\n"
        "    --- FAIL: TestSeats/two (0.00s)\n        a_test.go:5: seat is taken\n"
        "    a_test.go:9: could not clear the table\n"
        "--- FAIL: TestTable (0.00s)\n    a_test.go:20: laying the table\n"
        "    --- FAIL: TestTable/round (0.00s)\n        a_test.go:25: leg is missing\n"
        "dots...--- FAIL: TestQuiet (0.00s)\nFAIL\nFAIL\tarena\t0.1s\n"
    )

    assert found.reasons == {
        "TestSeats": "could not clear the table",
        "TestSeats/two": "seat is taken",
        "TestTable/round": "leg is missing",
        "TestQuiet": "failed without a message (in TestQuiet)",
    }
    assert [each.test for each in found.attempts if each.parent] == ["TestTable"]
    assert not found.source.lists_passes


@pytest.mark.parametrize("naming", ["=== NAME  ", "=== CONT  ", None])
def test_parallel_tests_keep_their_own_messages(naming):
    def named(test):
        return f"{naming}{test}\n" if naming else ""

    found = read(
        "=== RUN   TestA\n=== PAUSE TestA\n=== RUN   TestB\n=== PAUSE TestB\n=== RUN   TestC\n=== PAUSE TestC\n"
        "=== CONT  TestA\n=== CONT  TestB\n=== CONT  TestC\n"
        f"{named('TestA')}    a_test.go:1: seat is taken\n--- FAIL: TestA (1.00s)\n"
        f"{named('TestB')}    a_test.go:2: leg is missing\n--- FAIL: TestB (1.00s)\n"
        "--- PASS: TestC (1.00s)\nFAIL\n"
    )

    assert found.reasons == {"TestA": "seat is taken", "TestB": "leg is missing"}


def test_a_complaint_outranks_a_later_log_line_and_the_first_assertion_outranks_both():
    logs = "    a_test.go:1: could not open the gate\n    a_test.go:2: cleaning up\n"

    assert read(f"--- FAIL: TestJoin (1s)\n{logs}").reasons == {"TestJoin": "could not open the gate"}
    assert read(f"--- FAIL: TestJoin (1s)\n{ASSERTION}{logs}").reasons["TestJoin"].startswith("knocking at")


def test_a_panic_belongs_to_the_subtest_that_raised_it_and_names_its_function():
    found = read(
        "--- FAIL: TestEarlier (0.00s)\n    a_test.go:3: seat is taken\n"
        f"--- FAIL: TestPick (0.00s)\n    --- FAIL: TestPick/empty (0.00s)\n{PANIC}FAIL\tarena\t0.1s\n"
    )

    assert found.reasons == {
        "TestEarlier": "seat is taken",
        "TestPick/empty": "panic: runtime error: index out of range [<n>] with length <n> (in Deck.draw)",
    }
    assert not found.packages


@pytest.mark.parametrize(
    "before", ["", "=== RUN   TestMatch\n=== RUN   TestMatch/quick\n=== RUN   TestMatch/endless\n"]
)
def test_a_time_out_names_the_test_that_hung(before):
    found = read(f"{before}{HANG}FAIL\tarena\t600.1s\n")

    assert found.reasons == {"TestMatch/endless": "test timed out: TestMatch/endless hung"}
    assert not found.packages


def test_a_test_that_waited_its_turn_shares_the_signature_of_the_one_that_hung():
    found = read(
        "=== RUN   TestLater\n=== PAUSE TestLater\n=== RUN   TestMatch\n"
        "panic: test timed out after 10m0s\n\ngoroutine 7 [running]:\nFAIL\tarena\t600.1s\n"
    )

    assert found.reasons == dict.fromkeys(["TestLater", "TestMatch"], "test timed out: TestMatch hung")


@pytest.mark.parametrize(
    "log",
    [
        f"{RACE}--- FAIL: TestScore (0.01s)\n    testing.go:1700: race detected during execution of test\n",
        f"=== RUN   TestOther\n=== PAUSE TestOther\n=== RUN   TestScore\n=== CONT  TestOther\n{RACE}"
        "=== NAME  TestScore\n    testing.go:1700: race detected during execution of test\n"
        "--- FAIL: TestScore (0.01s)\n--- PASS: TestOther (0.01s)\n",
        RACE,
        "fatal error: concurrent map writes\n\ngoroutine 9 [running]:\narena.(*Board).add(...)\n\t/a/board.go:8\n"
        "created by arena.TestScore in goroutine 6\n",
    ],
)
def test_a_race_is_named_by_where_it_happened(log):
    assert read(log).reasons == {"TestScore": "data race in Board.add"}


def test_packages_that_fail_with_no_failed_test():
    found = read(
        "# arena/deck [arena/deck.test]\ndeck/a_test.go:3:27: undefined: shuffle\n"
        "FAIL\tarena/deck [build failed]\n"
        "2031/01/02 03:04:05 cannot reach the cluster at 10.1.2.3:443\nexit status 1\nFAIL\tarena/e2e\t0.1s\n"
        "=== RUN   TestJoin\n--- PASS: TestJoin (0.00s)\nPASS\npanic: door left open\n\nFAIL\tarena/lobby\t0.1s\n"
    )

    assert found.packages == {
        "arena/deck": "build failed: undefined: shuffle",
        "arena/e2e": "cannot reach the cluster at <address>",
        "arena/lobby": "panic: door left open",
    }
    assert not found.reasons


def test_results_that_a_test_only_quotes_are_not_counted():
    found = read(
        "=== RUN   TestRunner\n    a_test.go:4: it printed:\n"
        "        === RUN   TestInner\n        --- FAIL: TestInner (0.00s)\n--- PASS: TestRunner (1.00s)\nPASS\n"
    )

    assert found.outcomes == [("TestRunner", "passed")]


def test_a_log_cut_short_fails_only_what_was_running_and_says_so():
    found = read(
        "=== RUN   TestDone\n--- PASS: TestDone (1.00s)\n=== RUN   TestLater\n=== PAUSE TestLater\n"
        "=== RUN   TestMatch\n=== RUN   TestMatch/first\n=== RUN   TestMatch/second\n"
    )

    assert found.reasons == {"TestMatch/second": "started and never ended (in TestMatch/second)"}
    assert "cut short before the end of TestLater, TestMatch, TestMatch/second" in found.source.unread[0]
    assert "before it gives the result of TestMatch/first" in found.source.unread[1]


def test_a_package_of_more_attempts_than_memory_holds_keeps_them_all_in_order():
    found = read("".join(f"--- PASS: Test{number} (0.00s)\n" for number in range(6000)) + "ok  \tarena\t1.0s\n")

    assert [(each.test, each.package) for each in found.attempts] == [(f"Test{n}", "arena") for n in range(6000)]


def test_says_so_when_too_many_tests_run_at_once(monkeypatch):
    monkeypatch.setattr(open_tests, "_MOST_OPEN", 2)

    assert "running at once" in read("=== RUN   TestA\n=== RUN   TestB\n=== RUN   TestC\n").source.unread[0]


def test_a_backtick_in_a_name_is_told_from_the_end_of_a_code_span():
    name = "TestQuote/`a`"

    assert read(f"=== RUN   {name}\n--- PASS: {name} (0.00s)\nPASS\n").outcomes == [(name, "passed")]
    assert read("--- FAIL: TestJoin`\n").outcomes == [("TestJoin", "failed")]


def test_gotestsum_for_github_starts_examples_and_fuzz_tests_after_their_results():
    found = read(
        "::group::PASS deck.Example (0.00s)\n=== RUN   Example\n\n::endgroup::\n"
        "::group::FAIL deck.FuzzDraw (0.00s)\n=== RUN   FuzzDraw\n    deck_test.go:6: seed is rotten\n\n::endgroup::\n"
        "  FAIL Package deck (6ms)\n"
    )

    assert found.outcomes == [("Example", "passed"), ("FuzzDraw", "failed")]
    assert (found.reasons, found.source.unread) == ({"FuzzDraw": "seed is rotten"}, [])
