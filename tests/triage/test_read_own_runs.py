from pathlib import Path

import msgspec
import pytest
from history_builder import CUT, history, server
from msgspec.structs import replace
from reading import Found, read

from agonize.checks.base import Violation
from agonize.errors import BadInput
from agonize.history.standin import NOT_AGONES
from agonize.report.junit import write_junit
from agonize.report.summary import Cause, Result, Summary, combined
from agonize.triage.sources import read_path


def violation(check, known_fault=None):
    return Violation(check, "a promise", "ns/server-1", "server-1 was given out twice", [], known_fault)


def attempt(name, outcome, cause=None, reason="", **more):
    cause = Cause(*cause.split("/"), "evidence") if cause else None
    return Result(id=f"e2e/test_a.py::{name}", outcome=outcome, cause=cause, reason=reason, seconds=2, **more)


def waited(name, state):
    result = attempt(
        name, "failed", reason="Waited 30 s for server-3 to become Ready.", detail=f"{state}, in any words"
    )
    return replace(result, cause=Cause("test", "assertion", "evidence", state))


OLD_RUN = Path(__file__).with_name("old_run")  # what write_run wrote while summaries had no revision
OLD_SIGNATURES = [
    "4bced3573991",
    "60e0843e4074",
    "66ddbff0e09e",
    "9168bc8bd930",
    "a75212555645",
    "b9a166b3b7de",
    "c2a3a491a037",
    "c643f9d7638c",
    "f2f5900bb0d6",
    "f2f5900bb0d6",
]
TESTS = [
    combined([attempt("flaky", "failed", "environment/image-pull", "Pod x-1"), attempt("flaky", "passed")]),
    combined([attempt("known", "known-fault")]),
    combined([attempt("skipped", "skipped")]),
    combined([attempt("unsure", "inconclusive", "environment/equipment", "the watch had a gap of 3 s")]),
    combined([attempt("broke", "failed", "agones/single-allocation", violations=[violation("single-allocation")])]),
    combined([attempt("marked", "failed", "agones/ports", violations=[violation("ports", "port-leak")])]),
    combined([waited("stuck[a.b]", "Starting"), waited("stuck[a.b]", "Scheduled")]),
    combined([attempt("excused", "failed", "test/assertion", "assert 1 == 2", quarantine="being mended")]),
    Result(id="e2e/test_b.py", outcome="failed", collected=False, detail="E   ImportError: no cards"),
]


def write_run(folder, **changes):
    fields = {
        "seed": 1,
        "cluster": "kind",
        "system": {"name": "agones", "version": "1.60.0"},
        "gates": {"B": True, "A": False},
        "kubernetes": "v1.34.2",
        "images": {},
        "started": 1.9e9,
        "tests": TESTS,
        "violations": [violation("host-ports"), violation("host-ports"), violation("ports", "port-leak")],
    }
    summary = Summary(**fields | changes)
    summary.write(folder / "summary.json")
    write_junit(summary, folder / "junit.xml")
    return folder


def test_each_attempt_is_signed_by_its_cause(tmp_path):
    found = Found(read_path(write_run(tmp_path)))

    assert [(each.test.partition("::")[2], each.outcome, each.cause, each.reason) for each in found.attempts] == [
        ("flaky", "failed", "environment/image-pull", "the environment: image-pull"),
        ("flaky", "passed", None, None),
        ("known", "passed", None, None),
        ("skipped", "skipped", None, None),
        ("unsure", "failed", "environment/equipment", "the watch had a gap of <n> s"),
        ("broke", "failed", "agones/single-allocation", "a violation of single-allocation"),
        ("marked", "failed", "agones/ports", "a violation of ports (the known fault port-leak)"),
        ("stuck[a.b]", "failed", "test/assertion", "Waited <n> s for <name> to become Ready. (last seen Starting)"),
        ("stuck[a.b]", "failed", "test/assertion", "Waited <n> s for <name> to become Ready. (last seen Scheduled)"),
        ("excused", "failed", "test/assertion", "assert <n> == <n> (in e2e/test_a.py::excused)"),
    ]
    assert [each.quarantined for each in found.attempts] == [False] * 9 + [True]
    assert found.packages.keys() == {"e2e/test_b.py", "the whole run"}
    assert found.attempts[0].labels == {
        "agones": "1.60.0",
        "cluster": "kind",
        "kubernetes": "1.34",
        "gates": "A=false,B=true",
        "nodes": "real",
    }
    assert (found.source.when, found.source.standin, found.source.unread) == (1.9e9, False, [])


@pytest.mark.parametrize("fail_on_flaky", [False, True])
def test_its_junit_says_the_same(tmp_path, fail_on_flaky):
    write_run(tmp_path, fail_on_flaky=fail_on_flaky)

    summary, junit = Found(read_path(tmp_path)), Found(read_path(tmp_path / "junit.xml"))

    def told(found):
        return [(each.test, each.outcome, each.signature, each.cause, each.quarantined) for each in found.attempts]

    assert told(junit) == told(summary)
    assert junit.signatures == summary.signatures
    assert not junit.source.standin


BOTH_FILES = pytest.mark.parametrize("file", ["summary.json", "junit.xml"])


@BOTH_FILES
def test_an_old_run_keeps_its_signatures_and_a_new_one_gets_the_same(tmp_path, file):
    old, new = Found(read_path(OLD_RUN / file)), Found(read_path(write_run(tmp_path) / file))

    assert old.signatures == new.signatures == OLD_SIGNATURES
    assert (old.outcomes, old.packages) == (new.outcomes, new.packages)


def test_an_old_junit_file_tells_of_the_stand_in_by_its_suites_name():
    text = (OLD_RUN / "junit.xml").read_text().replace('name="agonize"', f'name="agonize. {NOT_AGONES}"', 1)

    assert read(text).source.standin


@BOTH_FILES
def test_the_words_of_a_new_run_are_not_searched_for_data(tmp_path, file):
    tests = [
        attempt("a", "failed", "test/assertion", "Waited for the lobby", detail="Last seen: a: Ready"),
        attempt("b", "failed", reason="cannot be collected"),
        Result(id="the whole run", outcome="failed", reason="a test has this name"),
    ]

    found = Found(read_path(write_run(tmp_path, tests=tests, violations=[]) / file))

    assert list(found.reasons.values()) == [each.reason for each in tests]


@BOTH_FILES
def test_a_test_keeps_its_id_whatever_its_form(tmp_path, file):
    ids = ["scale up", "fuzz/17", "a.b::c", 'v1.2/test_a.py::Test::test[é\n"x"]', "a.py"]

    found = Found(read_path(write_run(tmp_path, tests=[Result(id=each, history="h") for each in ids]) / file))

    assert [each.test for each in found.attempts] == ids


@BOTH_FILES
def test_every_kind_of_violation_across_tests_counts_however_many_there_are(tmp_path, file):
    write_run(tmp_path, tests=[], violations=[violation(f"rule {letter}") for letter in "abcdefghijkl"])

    assert len(set(Found(read_path(tmp_path / file)).signatures)) == 12


def test_a_damaged_property_is_refused(tmp_path):
    text = (write_run(tmp_path) / "junit.xml").read_text().replace("&quot;id&quot;:", "", 1)

    with pytest.raises(BadInput, match="a property `agonize` that agonize did not write"):
        read(text)


@pytest.mark.parametrize("file", ["", "summary.json", "junit.xml"])
def test_the_stand_in_and_an_interruption_are_told(tmp_path, file):
    system = {"name": "standin", "version": "1.60.0"}
    write_run(tmp_path, system=system, caveat=NOT_AGONES, interrupted=True, violations=[])

    source = Found(read_path(tmp_path / file)).source

    assert source.standin
    assert "interrupted" in source.unread[0]


def test_a_summary_cut_short_gives_its_whole_tests(tmp_path):
    file = write_run(tmp_path) / "summary.json"
    file.write_text(file.read_text().partition("::skipped")[0])

    found = Found(read_path(tmp_path))

    assert len(found.attempts) == 3
    assert found.source.unread == ["The summary is cut short or damaged after 2 tests."]


def test_a_later_format_is_refused(tmp_path):
    with pytest.raises(BadInput, match="in format 2"):
        Found(read_path(write_run(tmp_path, format=2)))


def test_a_run_killed_before_its_summary_gives_the_violations_in_its_histories(tmp_path):
    for name, last in {"sound": "Allocated", "broken": "Creating"}.items():
        file = tmp_path / "attempts" / name / "history.jsonl"
        file.parent.mkdir(parents=True)
        file.write_bytes(msgspec.json.Encoder().encode_lines(history(server("Ready"), server(last), CUT)))

    found = Found(read_path(tmp_path))

    assert [each.reason for each in found.attempts] == ["a violation of legal-transitions"]
    assert not found.source.lists_passes
    assert "of 2 unfinished attempts only violations could be read" in found.source.unread[0]


def test_a_killed_run_also_gives_the_tests_that_it_had_finished_and_none_twice(tmp_path):
    for name in ("judged", "cut"):
        file = tmp_path / "attempts" / name / "history.jsonl"
        file.parent.mkdir(parents=True)
        file.write_bytes(msgspec.json.Encoder().encode_lines(history(server("Ready"), server("Creating"), CUT)))
    broke = attempt("broke", "failed", "agones/ports", history="attempts/judged/history.jsonl")
    tests = [combined([broke]), combined([attempt("fine", "passed")])]
    Summary(seed=1, cluster="kind", system={}, gates={}, images={}, tests=tests).write(tmp_path / "unfinished.json")

    found = Found(read_path(tmp_path))

    assert [(each.test.rpartition(":")[2], each.outcome) for each in found.attempts] == [
        ("broke", "failed"),
        ("fine", "passed"),
        ("test", "failed"),
    ]


def test_a_folder_that_is_no_run(tmp_path):
    with pytest.raises(BadInput, match="neither a summary"):
        Found(read_path(tmp_path))
