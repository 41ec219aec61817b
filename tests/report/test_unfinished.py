from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from agonize.history.concealed import CONCEALED
from agonize.report import unfinished
from agonize.report.summary import Result, Summary

SUMMARY = Summary(seed=1, cluster="embedded", system={}, gates={}, images={})


@pytest.fixture
def file(tmp_path):
    return tmp_path / "unfinished.json"


def test_it_is_what_the_summary_would_be_after_a_test_is_tried_again(file, tmp_path):
    so_far, first = unfinished.UnfinishedSummary(file), Result(id="a", outcome="passed")
    CONCEALED.add_secrets([b"Tr0ub4dor&3-early"])
    so_far.write(SUMMARY, [first, Result(id="b", outcome="passed")])
    results = [first, Result(id="b", outcome="failed", reason="it said Tr0ub4dor&3-early")]

    so_far.write(SUMMARY, results)

    replace(SUMMARY, tests=results).write(whole := tmp_path / "summary.json")
    assert file.read_text() == whole.read_text()
    assert "Tr0ub4dor" not in file.read_text()


@pytest.mark.parametrize(
    ("learn", "value"),
    [(CONCEALED.add_environment, "L4te&env!value"), (CONCEALED.add_setting, "L4te&secret!value")],
)
def test_a_value_that_is_learnt_later_leaves_the_earlier_results(file, learn, value):
    so_far, results = unfinished.UnfinishedSummary(file), [Result(id="a", reason=f"it said {value}")]
    so_far.write(SUMMARY, results)
    assert value in file.read_text()

    learn(value)
    so_far.write(SUMMARY, results)

    assert value not in file.read_text()


def test_each_result_is_redacted_once_however_many_follow_it(file, monkeypatch):
    monkeypatch.setattr(unfinished, "redacted", spy := Mock(wraps=unfinished.redacted))
    so_far, results = unfinished.UnfinishedSummary(file), [Result(id=name) for name in "abc"]

    for count in (1, 2, 3):
        CONCEALED.add_environment("on")  # too short to look for
        so_far.write(SUMMARY, results[:count])

    assert [each for (each,), _ in spy.call_args_list if isinstance(each, Result)] == results
