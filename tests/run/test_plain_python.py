"""Tests that plain Python makes, with no pytest between it and the run."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from fake_run import Attempt, context_in, run_of
from rig import run as run_program

from agonize import WaitFailed
from agonize.errors import BadInput, Inconclusive, Unavailable
from agonize.faults import Unsupported
from agonize.history.concealed import CONCEALED
from agonize.run.runner import Runner

DID_NOT_RUN = "The scenario did not run, because it is async or has a yield."


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda **settings: run_of(context_in(tmp_path, **settings))


@pytest.fixture
def attempts(monkeypatch):
    def attempt(runner, test, requirements, number, checks):
        return nullcontext(Attempt(runner._context, test, requirements, number))

    monkeypatch.setattr(Runner, "attempt", attempt)
    monkeypatch.setattr("agonize.run.conclusion.starvation", lambda cluster: None)  # or a busy machine is the cause


def raising(error):
    def scenario(attempt):
        raise error

    return scenario


class Falsy(Exception):
    def __len__(self):
        return 0


async def asynchronous(attempt):
    raise AssertionError


def violating_and_skipping(attempt):
    attempt.violate()
    raise Unsupported("no moat")


@pytest.mark.parametrize(
    ("scenario", "outcome", "cause", "reason"),
    [
        (lambda attempt: None, "passed", None, ""),
        (raising(AssertionError("two servers")), "failed", "test/assertion", "AssertionError: two servers"),
        (raising(WaitFailed("Waited 3 s\nLast seen")), "failed", "test/assertion", "Waited 3 s"),
        (raising(KeyError("port")), "failed", "test/error", "KeyError: 'port'"),
        (raising(SyntaxError("bad", ("f.py", 1, 1, "x"))), "failed", "test/error", "SyntaxError: bad (f.py, line 1)"),
        (raising(SystemExit(0)), "failed", "test/error", "SystemExit: 0"),
        (raising(Falsy("empty")), "failed", "test/error", "Falsy: empty"),
        (asynchronous, "failed", "test/input", DID_NOT_RUN),
        (lambda attempt: (yield), "failed", "test/input", DID_NOT_RUN),
        (raising(BadInput("no Fleet")), "failed", "test/input", "no Fleet"),
        (raising(Inconclusive("no load")), "inconclusive", "environment/equipment", "no load"),
        (raising(Unsupported("no moat")), "skipped", None, "no moat"),
        (lambda attempt: attempt.violate(), "failed", "agones/single-allocation", "single-allocation: allocated twice"),
        (violating_and_skipping, "failed", "agones/single-allocation", "single-allocation: allocated twice"),
    ],
)
@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_each_ending_has_its_outcome_cause_and_reason(start, attempts, scenario, outcome, cause, reason):
    result = start().test("it", scenario)

    assert (result.outcome, result.reason) == (outcome, reason)
    assert (result.cause and f"{result.cause.kind}/{result.cause.name}") == cause


def test_tests_run_side_by_side_and_all_reach_the_summary(start, attempts, tmp_path):
    run, all_begun = start(), threading.Barrier(8, timeout=60)

    def scenario(attempt):
        all_begun.wait()
        if attempt.test == "3":
            attempt.violate()

    with ThreadPoolExecutor(8) as threads:
        verdicts = [each.verdict for each in threads.map(lambda name: run.test(name, scenario), "01234567")]
    run.conclude()

    assert verdicts == ["valid"] * 3 + ["invalid"] + ["valid"] * 4
    assert [test["id"] for test in json.loads((tmp_path / "summary.json").read_text())["tests"]] == list("01234567")
    assert (run.summary.failed, run.last_words) == (True, ["Report: report.html"])


def test_a_failure_is_retried_and_a_violation_never(start, attempts):
    run = start(retries=3)

    flaky = run.test("flaky", lambda attempt: 1 / (attempt.number - 1))
    broken = run.test("broken", lambda attempt: attempt.violate())

    assert [(each.outcome, len(each.attempts)) for each in (flaky, broken)] == [("flaky", 2), ("failed", 1)]


@pytest.mark.parametrize(("scenario", "proven"), [(lambda attempt: None, True), (raising(KeyError()), False)])
def test_a_fix_is_proven_only_by_a_scenario_that_ran_to_its_end(start, attempts, scenario, proven):
    run = start(expect_fixed=["false-unallocated"])

    run.test("it", scenario, known_fault="false-unallocated")
    run.conclude()

    assert any("should be fixed" in doubt for doubt in run.summary.doubts) != proven


def test_a_secret_in_an_error_is_not_handed_back(start, attempts):
    CONCEALED.add_secrets([b"Harbour-Lantern-0123456789"])

    result = start().test("it", raising(ValueError("Harbour-Lantern-0123456789")))

    assert "Harbour" not in repr(result)


def test_a_name_is_used_once(start, attempts):
    run = start()
    run.test("it", lambda attempt: attempt.violate())

    with pytest.raises(BadInput, match="already has a test called 'it'"):
        run.test("it", lambda attempt: None)
    assert run.results["it"].outcome == "failed"


@pytest.mark.parametrize("mistake", [{"name": "mistyped", "pod": 1}, {"name": "good"}])
def test_a_mistake_that_a_thread_swallows_keeps_the_run_from_passing(start, attempts, mistake):
    run = start()
    run.test("good", print)

    with ThreadPoolExecutor() as threads:
        threads.submit(run.test, scenario=print, **mistake)
    run.conclude()

    assert (run.summary.inconclusive, mistake["name"] in run.summary.doubts[0]) == (True, True)


def test_a_test_that_outlasts_its_run_keeps_it_from_passing(start, attempts, tmp_path):
    run, begun, over = start(), threading.Event(), threading.Event()
    run.test("good", print)

    with ThreadPoolExecutor() as threads:
        threads.submit(run.test, "late", lambda attempt: (begun.set(), over.wait(60)))
        assert begun.wait(60)
        run.conclude()
        over.set()

    assert (run.summary.doubts, (tmp_path / "unfinished.json").exists()) == (["late did not run to its end"], False)
    with pytest.raises(BadInput, match="This run has ended"):
        run.test("later", print)


def test_what_the_cluster_lacks_skips_and_a_broken_cluster_is_inconclusive(start):
    run = start()
    installation = run.context.installation
    installation.configure_mock(folder=str(run.out), capabilities=[], gates={})
    installation.rendering.replicated = False
    installation.put_back.side_effect = Unavailable("no API server")

    results = [run.test("lacking", print, needs=["grpc"]), run.test("unbegun", print)]

    assert [(each.outcome, each.reason) for each in results] == [
        ("skipped", "it needs gRPC, which Agones 1.60.0 lacks"),
        ("inconclusive", "The cluster failed before the test began: no API server"),
    ]


def test_a_run_and_a_rehearsal_never_load_pytest():
    program = "import sys, agonize.rehearse.command_line; from agonize import start_run; print('pytest' in sys.modules)"

    assert run_program(sys.executable, "-c", program).stdout == "False\n"
