import hashlib
from datetime import UTC, datetime, timedelta
from itertools import zip_longest

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import ASSERTION, GINKGO, PANIC, PYTEST, RACE, events, prefixed, read

from agonize.errors import BadInput
from agonize.triage.readers import decoding

MESSAGE = '    leave_test.go:5: seat still held by "guest"\n'
VERBOSE = (
    f"=== RUN   TestRank\n--- PASS: TestRank (1.00s)\n=== RUN   TestJoin\n{ASSERTION}--- FAIL: TestJoin (3.00s)\n"
    f"=== RUN   TestLeave\n=== RUN   TestLeave/early\n{MESSAGE}--- FAIL: TestLeave (0.00s)\n"
    "    --- FAIL: TestLeave/early (0.00s)\nFAIL\nFAIL\tarena/lobby\t4.008s\nFAIL\n"
)
QUIET = (
    "# arena/deck\ndeck/deck.go:3:27: undefined: shuffle\nFAIL\tarena/deck [build failed]\nok  \tarena/rank\t0.1s\n"
    f"--- FAIL: TestJoin (3.00s)\n{ASSERTION}--- FAIL: TestLeave (0.00s)\n{MESSAGE}FAIL\nFAIL\tarena/lobby\t3.1s\n"
)
LOGS = {
    "verbose": VERBOSE,
    "quiet": QUIET,
    "panic": f"=== RUN   TestPick\n--- FAIL: TestPick (0.00s)\n{PANIC}FAIL\tarena/deck\t0.1s\n",
    "race": f"=== RUN   TestScore\n{RACE}--- FAIL: TestScore (0.00s)\nFAIL\nFAIL\tarena\t0.1s\n",
    "gotestsum": f"PASS e2e.TestRank (1.00s)\n=== RUN   TestJoin\n{ASSERTION}--- FAIL: TestJoin (3.00s)\n"
    f"FAIL e2e.TestJoin (3.00s)\nFAIL e2e\n\n=== Failed\n=== FAIL: e2e TestJoin (3.00s)\n{ASSERTION}\nDONE 2 tests\n",
    "json": events("TestRank", "pass") + events("TestJoin", "fail", ASSERTION) + events(None, "fail"),
    "xml": f'<testsuite>\n<testcase name="TestJoin"><failure>=== RUN   TestJoin\n{ASSERTION}</failure></testcase>\n'
    "</testsuite>\n",
    "ginkgo": GINKGO,
    "ginkgo in parallel": GINKGO.partition("\n")[2].partition("--- FAIL")[0],
    "pytest": PYTEST,
    "paste": f"--- FAIL: TestJoin (3.00s)\n{ASSERTION}",
}
NEW_YEARS_EVE = datetime(2030, 12, 31, 23, 59, 55, tzinfo=UTC)

# Each part of a prefix is a function of the line's number and text.
names = st.from_regex(r"[a-zé][a-z0-9]{0,8}([-_./][a-z0-9]{1,5}){0,2}", fullmatch=True).map(
    lambda name: lambda *_: name
)
clocks = st.builds(
    lambda form, step: lambda number, _: f"{NEW_YEARS_EVE + timedelta(seconds=step * number):{form}}",
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%fZ", "%H:%M:%S", "%a %b %e %I:%M:%S %p", "%d/%m/%Y %H:%M:%S%z", "%s"]),
    st.sampled_from([0.013, 0.9, 700]),
)
counters = st.builds(
    lambda form, start: lambda number, _: form.format(start + number),
    st.sampled_from(["{}", "{:4}", "L{}", "#{}", "{}ms", "{}.25", "line-{}"]),
    st.sampled_from([1, 95, 9990]),
)
others = st.sampled_from(
    [
        lambda number, _: hashlib.sha256(bytes(number)).hexdigest()[:8],
        lambda _, text: "ERROR" if "Error" in text or "FAIL" in text else "INFO",
        lambda number, _: ["stdout", "stderr"][number % 3 == 0],
    ]
)
frames = st.sampled_from(
    ["{} ", "[{}] ", "({}) ", "{}: ", "{} | ", "{}\t", "<{}> ", "{}> ", "@{} - ", "\x1b[36m{} │\x1b[0m "]
)
prefixes = st.lists(st.tuples(frames, st.one_of(names, clocks, counters, others)), min_size=1, max_size=4)


def wrapped(log, parts):
    lines = ["starting\n", *log.splitlines(keepends=True), "done\n"]
    return "".join(
        "".join(frame.format(part(number, line)) for frame, part in parts) + line for number, line in enumerate(lines)
    )


def results(found):
    return [(each.test, each.package, each.outcome, each.signature) for each in found.attempts], found.packages


@settings(max_examples=400, deadline=None)
@given(st.sampled_from(sorted(LOGS)), prefixes)
def test_any_prefix_leaves_the_tests_packages_and_signatures_as_they_are(name, parts):
    plain, found = read(LOGS[name]), read(wrapped(LOGS[name], parts))

    assert plain.signatures
    assert (results(found), found.source.unread) == (results(plain), plain.source.unread)


@pytest.mark.parametrize("form", ["{}:", "job|", "2031-01-02T03:04:05.{:03}Z", "\x1b_bk;t=1925089445{:03}\x07"])
def test_a_prefix_need_not_end_in_a_space(form):
    log = "".join(form.format(number) + line for number, line in enumerate(VERBOSE.splitlines(True)))

    assert results(read(log)) == results(read(VERBOSE))


def in_turn(*logs):
    return "".join(map("".join, zip_longest(*(each.splitlines(True) for each in logs), fillvalue="")))


@pytest.mark.parametrize("form", ["tests-{}  | ", "[{}] ", "#{} 0.512 ", "10:15:00 [pod/shard-{}/go] INFO "])
@pytest.mark.parametrize("log", [VERBOSE, QUIET], ids=["verbose", "quiet"])
def test_runs_that_print_at_the_same_time_are_read_apart(form, log):
    other = log.replace("seat still held", "door left open").replace("arena/lobby", "arena/hall")

    found = read(in_turn(prefixed(form.format(1), log), prefixed(form.format(2), other)))

    assert sorted(results(found)[0], key=str) == sorted(results(read(log))[0] + results(read(other))[0], key=str)


def test_what_another_container_prints_is_no_reason_and_no_crash():
    server = prefixed("server-1  | ", f"main.go:12: could not reach the database\n    retrying\n{PANIC}")

    assert results(read(in_turn(prefixed("tests-1   | ", VERBOSE), server))) == results(read(VERBOSE))


@pytest.mark.parametrize(
    "printed",
    [
        "    run_test.go:9: === RUN   TestInner\n    run_test.go:9: --- FAIL: TestInner (0.00s)\n",
        "    run_test.go:9: diff:\n        +=== RUN   TestInner\n        +--- FAIL: TestInner (0.00s)\n",
        "waiting...",
    ],
)
def test_what_a_test_prints_before_a_marker_is_no_prefix(printed):
    log = f"=== RUN   TestOuter\n{printed}--- PASS: TestOuter (1.00s)\nPASS\nok  \tarena\t1.0s\n"

    assert read(log).outcomes == read(prefixed("ci | ", log)).outcomes == [("TestOuter", "passed")]


def test_a_prefix_is_learned_across_blocks_and_a_header_far_before_it_still_labels(monkeypatch):
    monkeypatch.setattr(decoding, "_BLOCK", 300)
    log = "make test FEATURE_GATES=A=true\n" + "downloading a module\n" * 200 + VERBOSE * 20

    found = read("".join(f"{number // 7} go | {line}" for number, line in enumerate(log.splitlines(True))))

    assert results(found) == results(read(log))
    assert found.attempts[0].labels == {"gates": "A=true"}


@pytest.mark.parametrize("prefix", ["", "VERBOSE: ", "tests-1 | "])
@pytest.mark.parametrize("name", ["verbose", "gotestsum", "pytest", "race"])
def test_a_log_with_its_newest_line_first_is_refused(name, prefix):
    with pytest.raises(BadInput, match="newest line first"):
        read("".join(reversed(prefixed(prefix, LOGS[name]).splitlines(True))))


def test_without_v_the_order_shows_in_the_messages_or_the_times():
    quiet = f"--- FAIL: TestLeave (0.00s)\n{MESSAGE}FAIL\nFAIL\tarena/lobby\t3.1s\n"
    timed = [f"2031-01-02T03:04:0{number}Z PASS e2e.Test{number} (1.00s)\n" for number in range(3)]

    for lines in (quiet.splitlines(True), timed):
        assert read("".join(lines)).attempts
        with pytest.raises(BadInput, match="newest line first"):
            read("".join(reversed(lines)))


def test_a_run_may_be_named_like_a_level():
    other = VERBOSE.replace("seat still held", "door left open").replace("arena/lobby", "arena/hall")

    found = read(in_turn(prefixed("default e2e-0 ", VERBOSE), prefixed("staging e2e-0 ", other)))

    assert found.signatures == sorted(read(VERBOSE).signatures + read(other).signatures)


@pytest.mark.parametrize("outer", ["", "2031-01-02T03:04:05.1234567Z "])
@pytest.mark.parametrize("again", ["", "#12 "])
def test_the_end_of_a_step_that_buildkit_repeats_counts_once(outer, again):
    lines = [f"{number}.250 {line}" for number, line in enumerate(VERBOSE.splitlines(keepends=True))]
    repeated = f"------\n > [test 4/4] RUN go test -v ./...:\n{prefixed(again, ''.join(lines[-10:]))}------\n"

    assert results(read(prefixed(outer, prefixed("#12 ", "".join(lines)) + repeated))) == results(read(VERBOSE))
    assert read(repeated).reasons["TestLeave/early"] == 'seat still held by "guest"'


def test_a_line_that_gitlab_saved_in_parts_is_read_whole():
    prefix = "2031-01-02T03:04:05.123456Z 01O"
    log = prefixed(f"{prefix} ", VERBOSE).replace("still held", f"still he\n{prefix}+ld")

    assert results(read(log)) == results(read(VERBOSE))
