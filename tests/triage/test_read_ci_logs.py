from itertools import zip_longest

import pytest
from reading import ASSERTION, HANG, events, prefixed, read

from agonize.errors import BadInput

FAILURE = f"=== RUN   TestJoin\n{ASSERTION}--- FAIL: TestJoin (3.00s)\n"
REASON = "knocking at the lobby door <name>: context deadline exceeded"
HEADER = 'time="2031-01-02 03:04:05.000" level=info msg="Starting" cloudProduct=generic featureGates="{}"\n'
LIVE = f"PASS e2e.TestRank (1.00s)\n{FAILURE}FAIL e2e.TestJoin (3.00s)\nFAIL e2e\n\nDONE 2 tests, 1 failure in 4s\n\n"
RERUN = "PASS e2e.TestJoin (re-run 1) (2.00s)\nPASS e2e\n"
SUMMARY = f"\n=== Failed\n=== FAIL: e2e TestJoin (3.00s)\n{ASSERTION}\nDONE 2 runs, 3 tests, 1 failure in 6s\n"
VERBOSE = (
    f"=== RUN   TestRank\n--- PASS: TestRank (1.00s)\n{FAILURE}FAIL\nFAIL\tarena/e2e\t4.0s\n"
    "=== RUN   TestJoin\n--- PASS: TestJoin (2.00s)\nPASS\nok  \tarena/e2e\t2.0s\n"
)
REPLAY = f"--- RAW VERBOSE OUTPUT ---\n{prefixed('VERBOSE: ', VERBOSE)}--- END RAW VERBOSE OUTPUT ---\n"
STEP = LIVE + RERUN + SUMMARY + REPLAY
ONCE = [("TestJoin", "failed"), ("TestJoin", "passed"), ("TestRank", "passed")]


@pytest.mark.parametrize(
    "log",
    [STEP, LIVE + RERUN, LIVE + RERUN + SUMMARY, SUMMARY + REPLAY, RERUN + SUMMARY + REPLAY, REPLAY, STEP[:-500]],
)
def test_a_failure_printed_three_times_counts_once_whichever_printings_are_there(log):
    found = read(log)

    assert (sorted(found.outcomes), found.reasons, found.packages) == (ONCE, {"TestJoin": REASON}, {})


def test_the_next_invocation_in_a_step_is_no_repeat():
    assert sorted(read(STEP + STEP).outcomes) == sorted(ONCE * 2)
    assert sorted(read((LIVE + RERUN + SUMMARY) * 2).outcomes) == sorted(ONCE * 2)


def test_a_quiet_format_shows_a_flake_by_its_absence_from_the_last_run():
    found = read("FAIL\nFAIL\tarena/e2e\t4.0s\nok  \tarena/e2e\t2.0s\n" + SUMMARY)

    assert (found.outcomes, found.packages) == ([("TestJoin", "failed"), ("TestJoin", "passed")], {})
    assert not found.source.lists_passes


def test_gotestsum_shows_a_time_out_only_in_its_summary():
    found = read(
        "PASS e2e.TestRank (1.00s)\nFAIL e2e\n=== RUN   TestMatch\nFAIL e2e.TestMatch (-1.00s)\n"
        "=== RUN   TestMatch/endless\nFAIL e2e.TestMatch/endless (-1.00s)\n\n"
        f"=== Failed\n=== FAIL: e2e  (0.00s)\n{HANG}FAIL\tarena/e2e\t600.0s\n\n"
        "=== FAIL: e2e TestMatch (unknown)\n\n=== FAIL: e2e TestMatch/endless (unknown)\n\nDONE 3 tests, 3 failures\n"
    )

    assert (found.reasons, found.packages) == ({"TestMatch/endless": "test timed out: TestMatch/endless hung"}, {})
    assert len(found.attempts) == 3


def test_gotestsums_groups_for_github_actions():
    found = read(f"  PASS e2e.TestRank (1.00s)\n##[group]FAIL e2e.TestJoin (3.00s)\n{ASSERTION}##[endgroup]\n")

    assert (found.outcomes, found.reasons) == ([("TestRank", "passed"), ("TestJoin", "failed")], {"TestJoin": REASON})


def test_a_long_line_of_the_replay_has_its_prefix_in_the_middle_too():
    found = read("VERBOSE: --- FAIL: TestJoin (1.00s)\nVERBOSE:     a_test.go:1: seat is tVERBOSE: aken\n")

    assert found.reasons == {"TestJoin": "seat is taken"}


def test_interleaved_clusters_are_read_apart_and_labelled():
    def cluster(name, step, gates):
        return prefixed(f'Step #9 - "all": {name}: Step #2 - "{step}": ', HEADER.format(gates) + STEP).splitlines(True)

    one, other = cluster("generic-1.33", "stable", "B=true&A=false"), cluster("gke-autopilot-1.34", "gates", "A=true")
    found = read("".join(a + b for a, b in zip_longest(one, ["noise\n", *other], fillvalue="")))

    assert sorted(found.outcomes) == sorted(ONCE * 2)
    assert sorted((each.labels for each in found.attempts if each.signature), key=lambda each: each["product"]) == [
        {"product": "generic", "kubernetes": "1.33", "step": "stable", "gates": "A=false,B=true"},
        {"product": "gke-autopilot", "kubernetes": "1.34", "step": "gates", "gates": "A=true"},
    ]
    assert found.source.when == 1925089445


def test_a_child_build_names_its_cluster_only_in_a_header():
    found = read(prefixed("Step #1: ", "entry generated for gke-autopilot-e2e-test-cluster-1-35.\n" + FAILURE))

    assert found.attempts[0].labels == {"product": "gke-autopilot", "kubernetes": "1.35"}


@pytest.mark.parametrize(
    "prefix",
    [
        "2031-01-02T03:04:05.1234567Z ",
        "unit (linux)\tRun make test\t2031-01-02T03:04:05.1234567Z ",
        "[2031-01-02T03:04:05.123Z] ",
        '2031-01-02 03:04:05.123 PSTStep #21 - "e2e": ',
        "Step #3: \x1b[0m",
        "> ",
        "Step #3 \u2013 \u201ce2e\u201d: ",
    ],
)
@pytest.mark.parametrize(
    "log",
    [
        FAILURE,
        events("TestJoin", "fail", ASSERTION),
        f'<testsuite>\n<testcase name="TestJoin"><failure>\n{ASSERTION}</failure></testcase>\n</testsuite>',
    ],
    ids=["text", "json", "xml"],
)
def test_each_format_behind_each_prefix(prefix, log):
    found = read(prefixed(prefix, f"starting\n{log}\ndone\n"))

    assert (found.outcomes, found.reasons) == ([("TestJoin", "failed")], {"TestJoin": REASON})


BLOCK = f"--- FAIL: TestJoin (3.00s)\n{ASSERTION}"
FLAT = "".join(" ".join(line.split()) + "\n" for line in BLOCK.splitlines())


@pytest.mark.parametrize(
    "paste",
    [
        f"It failed again:\n```\n{BLOCK.expandtabs(4)}```\nok then, FAIL or not, I will rerun.\n",
        f"<details>\n\n{FLAT}\nHas anybody seen this error before?\n",
        prefixed("    ", BLOCK),
        prefixed("Info\n2031-01-02 03:04:05.123 CETStep #2: ", FLAT),
        prefixed('Step #2 - "e2e": ', BLOCK).removeprefix('Step #2 - "e2e": '),
        ASSERTION,
        ASSERTION.partition("\n")[2].replace(" ", "\xa0"),
    ],
)
def test_a_paste_gives_the_same_reason_and_no_rate(paste):
    found = read(paste)

    assert (found.outcomes, found.reasons) == ([("TestJoin", "failed")], {"TestJoin": REASON})
    assert not found.source.lists_passes


def test_prose_about_tests_is_not_a_result():
    with pytest.raises(BadInput, match="the log holds no tests"):
        read("# Flakes\nok so TestJoin may FAIL\nFAIL again\nfatal error: no such header\n")


@pytest.mark.parametrize("after_declaration", ["", "\n"])
def test_junit_in_a_log_may_begin_on_the_line_of_its_declaration(after_declaration):
    suites = '<testsuites><testsuite><testcase name="test_join"/></testsuite></testsuites>'
    log = f'<?xml version="1.0"?><project>\n<?xml version="1.0" encoding="utf-8"?>{after_declaration}{suites}\n'

    found = read(prefixed("Step #3: ", log))

    assert (found.outcomes, found.source.unread) == ([("test_join", "passed")], [])


def test_a_build_failure_in_an_indented_paste_keeps_its_cause():
    log = "# arena [arena.test]\n./deck_test.go:3:27: undefined: shuffle\nFAIL\tarena [build failed]\n"

    assert read(prefixed("    ", log)).packages == {"arena": "build failed: undefined: shuffle"}
