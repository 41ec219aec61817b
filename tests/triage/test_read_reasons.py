import pytest
from reading import GINKGO, SUITE, UNEXPECTED, events, read, spec

from agonize.errors import BadInput

PASSING = "=== RUN   TestRank\n--- PASS: TestRank (1.00s)\nPASS\nok  \tarena\t1.0s\n"
FALSE = "Timed out after 1.001s.\n  Expected\n      <bool>: false\n  to be true"


def reasons(log):
    return [each.reason for each in read(log).attempts if each.reason]


def test_each_failed_spec_of_ginkgo_has_the_reason_in_its_own_block():
    specs = [
        spec(UNEXPECTED),
        spec(FALSE, "opens"),
        spec(FALSE, "closes"),
        spec("the lobby never answered"),
        spec("Test Panicked", state="PANICKED", after="\n  no deck was dealt\n\n  Full Stack Trace\n"),
        spec("A spec timeout occurred", "waits", state="TIMEDOUT"),
    ]

    assert reasons("=== RUN   TestLobby\n" + SUITE.format(specs="".join(specs))) == [
        "every seat is taken",
        "Timed out after <n>. Expected false to be true (in Lobby [It] opens)",
        "Timed out after <n>. Expected false to be true (in Lobby [It] closes)",
        "the lobby never answered",
        "no deck was dealt (in Lobby [It] seats a player)",
        "A spec timeout occurred (in Lobby [It] waits)",
    ]


@pytest.mark.parametrize(
    "log",
    [
        GINKGO.partition("\n")[2],
        "--- PASS: TestRank (1.00s)\n" + GINKGO.partition("\n")[2],
        GINKGO.partition("\n")[2].partition("--- FAIL")[0],
        events("TestLobby", "fail", GINKGO),
    ],
    ids=["without -v", "after another test", "in parallel", "json"],
)
def test_however_ginkgo_was_run(log):
    assert reasons(log) == ["every seat is taken"]


@pytest.mark.parametrize("tally", ["FAIL! -- 3 Passed | 1 Failed | 0 Pending", "OOPS: 3 passed, 1 FAILED"])
def test_the_count_of_a_runner_within_a_test_is_no_reason(tally):
    found = read(f"=== RUN   TestLobby\nSummarizing 1 Failure:\n{tally}\n--- FAIL: TestLobby (1.00s)\nFAIL\n")

    assert found.reasons == {"TestLobby": "failed without a message (in TestLobby)"}
    assert found.source.unread == ["No reason was found for 1 failure, first in TestLobby."]


def unbuilt(packages, errors):
    entries = "".join(f"=== FAIL: {each}  (0.00s)\nFAIL\tarena/{each} [build failed]\n\n" for each in packages)
    return read(f"=== Failed\n{entries}=== Errors\n{errors}\nDONE 0 tests\n".replace("arena/.", "arena"))


def test_each_package_in_gotestsums_summary_has_its_own_build_error_or_that_of_what_it_imports():
    errors = "./a_test.go:1:2: missing return\nkit/deck/d.go:2:3: undefined: shuffle\nrank/r_test.go:3:4: unused x\n"

    assert unbuilt([".", "kit/deck", "rank", "lobby"], errors).packages == {
        ".": "build failed: missing return",
        "kit/deck": "build failed: undefined: shuffle",
        "rank": "build failed: unused x",
        "lobby": "build failed: undefined: shuffle",
    }


def test_which_of_two_broken_packages_another_imports_is_not_guessed():
    found = unbuilt(["deck", "rank", "lobby"], "deck/d.go:2:3: undefined: shuffle\nrank/r.go:3:4: unused x\n")

    assert found.packages["lobby"] == "build failed (in arena/lobby)"
    assert "No reason was found" in found.source.unread[0]


@pytest.mark.parametrize(
    "failure",
    [
        "BenchmarkLap\n    b_test.go:6: the track is missing\n--- FAIL: BenchmarkLap\n",
        "--- FAIL: BenchmarkLap\n    b_test.go:6: the track is missing\n",
        "BenchmarkLap-2   \t--- FAIL: BenchmarkLap-2\n    b_test.go:6: the track is missing\n",
    ],
)
def test_a_benchmark_has_its_message(failure):
    log = f"=== RUN   TestRank\n--- PASS: TestRank (1.00s)\nBenchmarkPit-2 \t 10\t 62 ns/op\n{failure}FAIL\n"

    assert reasons(log) == ["the track is missing"]


@pytest.mark.parametrize(
    "line",
    [
        'E0102 03:04:05.120045      88 panic.go:336] "Observed a panic" panic="no deck" stacktrace=<',
        "Tests:       1 failed, 2 passed, 3 total",
        "[ERROR] Tests run: 3, Failures: 1, Errors: 0",
        "test result: FAILED. 2 passed; 1 failed; 0 ignored",
        "FAILED (failures=1)",
        "4 tests completed, 1 failed",
        "SUCCESS! -- 1 Passed | 0 Failed | 1 Flaked | 0 Pending",
    ],
)
def test_a_failure_that_is_not_read_makes_no_clean_run(line):
    assert line[-20:] in read(f"{PASSING}{line}\n").source.unread[0]
    with pytest.raises(BadInput, match=r"holds no tests\. No failed test was read"):
        read(f"FAIL src/lobby.test.js\n{line}\n")


def test_a_count_with_no_failure_is_no_bad_sign():
    assert read(f"{PASSING}Tests run: 3, Failures: 0\n10 passed, 0 failed\n").source.unread == []


def test_a_spec_has_one_name_however_it_is_printed():
    one_line = spec(FALSE)
    very_verbose = one_line.replace("Lobby [It]", "Lobby\n/src/arena/lobby_test.go:4\n  [It]")
    in_another_code_page = one_line.replace("\u2022", "\u2022".encode().decode("cp437"))

    for each in (very_verbose, in_another_code_page):
        assert reasons(SUITE.format(specs=each)) == reasons(SUITE.format(specs=one_line))


def test_the_set_ups_of_two_suites_are_told_apart():
    log = "=== RUN   TestLobby\n" + SUITE.format(
        specs=spec(FALSE).replace("Lobby [It] seats a player", "[BeforeSuite]")
    )

    assert reasons(log) != reasons(log.replace("TestLobby", "TestHall"))


def test_a_count_that_a_test_only_logs_leaves_its_reason():
    log = "=== RUN   TestJoin\nprobes: 3 passed, 1 failed\nerror: the door is shut tight\n--- FAIL: TestJoin (1.00s)\n"

    assert reasons(log) == ["the door is shut tight"]


def test_go_test_does_not_say_which_broken_package_another_imports():
    errors = "# arena/deck\ndeck/d.go:2:3: undefined: shuffle\n# arena/rank\nrank/r.go:3:4: unused x\n"

    found = read(f"{errors}FAIL\tarena/lobby [build failed]\n")

    assert found.packages == {"arena/lobby": "build failed (in arena/lobby)"}
