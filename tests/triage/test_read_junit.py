from xml.sax.saxutils import escape

import pytest
from reading import HANG, read

from agonize.errors import BadInput
from agonize.triage.readers.junit import stream


def suite(*cases, name="arena"):
    return f'<?xml version="1.0"?>\n<testsuites><testsuite name="{name}">{"".join(cases)}</testsuite></testsuites>'


def case(name, inside="", time="3"):
    return f'<testcase classname="arena" name="{name}" time="{time}">{inside}</testcase>'


def test_pytest():
    found = read(
        suite(
            case("test_join"),
            case("test_rank", '<skipped message="later"/>'),
            case("test_seat[2]", '<failure message="assert 3 == 4&#10; + where 3 = len(x)">...</failure><error/>'),
            case("test_door", "<error message=\"failed on setup with &quot;KeyError: 'latch'&quot;\"/>"),
            case("test_deck", '<error message="collection failure">x\nE   ImportError: no cards\n</error>'),
        )
    )

    assert [outcome for _, outcome in found.outcomes] == ["passed", "skipped", "failed", "failed"]
    assert found.reasons == {"test_seat[2]": "assert <n> == <n> (in test_seat)", "test_door": "KeyError: 'latch'"}
    assert found.packages == {"test_deck": "ImportError: no cards"}


def test_each_of_surefires_reruns_is_an_attempt():
    trace = "<stackTrace>java.io.IOException: gate shut\n\tat arena.Gate.open(Gate.java:3)</stackTrace>"
    found = read(
        suite(
            case("joins", f"<flakyError>{trace}</flakyError><flakyFailure message='late'/>"),
            case("ranks", '<error type="java.io.IOException" message="gate shut"/><rerunFailure message="late"/>'),
        )
    )

    assert [(each.test, each.outcome, each.seconds, each.reason) for each in found.attempts] == [
        ("joins", "failed", 1, "IOException: gate shut"),
        ("joins", "failed", 1, "late"),
        ("joins", "passed", 1, None),
        ("ranks", "failed", 1.5, "IOException: gate shut"),
        ("ranks", "failed", 1.5, "late"),
    ]


def test_gotestsum_with_parents_a_time_out_and_a_package_that_never_ran():
    def failure(text):
        return f'<failure message="Failed" type="">{escape(text)}</failure>'

    found = read(
        suite(
            f'<testcase classname="" name="TestMain">{failure(HANG)}</testcase>',
            case("TestSeats", failure("--- FAIL: TestSeats (0.00s)\n")),
            case("TestSeats/two", failure("    a_test.go:5: seat is taken\n")),
            case("TestMatch", failure("=== RUN   TestMatch\n"), time="-0.000000"),
            case("TestMatch/endless", failure("=== RUN   TestMatch/endless\n"), time="-0.000000"),
            '</testsuite><testsuite name="arena/e2e">',
            f'<testcase classname="" name="TestMain">{failure("no kubeconfig given")}</testcase>',
        )
    )

    assert found.reasons == {
        "TestSeats/two": "seat is taken",
        "TestMatch/endless": "test timed out: TestMatch/endless hung",
    }
    assert [each.test for each in found.attempts if each.parent] == ["TestSeats", "TestMatch"]
    assert found.packages == {"arena/e2e": "no kubeconfig given"}


def test_one_name_in_two_suites_is_two_tests():
    inner = '<testsuite name="{}"><testcase name="joins"/></testsuite>'

    assert [each.package for each in read(suite(inner.format("a"), inner.format("b"))).attempts] == [
        "arena/a",
        "arena/b",
    ]


def test_a_program_whose_output_is_the_suites():
    printed = "<system-out>Traceback (most recent call last):\n  File x\nKeyError: 'latch'</system-out>"

    assert read(suite(case("arena", '<error message="exited"/>'), printed)).reasons == {"arena": "KeyError: 'latch'"}


def test_characters_that_xml_forbids_are_dropped():
    found = read(suite(case("joins", '<failure message="&#x1B;[31mgate&#7; shut\x08&#xA;"/>')))

    assert found.reasons == {"joins": "gate shut"}


@pytest.mark.parametrize(("end", "said"), [("", "cut short"), ("<<", "not read beyond line 2")])
def test_a_damaged_file_gives_what_it_has_and_no_pass_that_it_does_not_show(end, said):
    whole = suite(case("joins", '<failure message="gate shut"/>'), case("ranks", "HERE"))

    found = read(whole.partition("HERE")[0] + end)

    assert found.outcomes == [("joins", "failed")]
    assert said in found.source.unread[0]


@pytest.mark.parametrize("entity", ['"ha"', 'SYSTEM "words.txt"'])
def test_entities_are_refused(entity):
    with pytest.raises(BadInput, match="the log declares an XML entity"):
        read(f'<!DOCTYPE testsuite [<!ENTITY a {entity}>]><testsuite><testcase name="t">&a;</testcase></testsuite>')


def test_limits(monkeypatch):
    monkeypatch.setattr(stream, "_LONGEST_TAG", 1000)

    with pytest.raises(BadInput, match="nests XML elements over the limit"):
        read("<testsuite>" * 201)
    with pytest.raises(BadInput, match="a tag over the limit"):
        read(suite(case("x" * 600_000)))


def test_a_suite_with_no_cases():
    with pytest.raises(BadInput, match="holds no tests"):
        read(suite())


def counted_suite(tests, *cases, name="kart"):
    return f'<testsuite name="{name}" tests="{tests}">{"".join(cases)}</testsuite>'


def test_pytests_reruns_are_failed_tries_though_they_are_empty_and_may_be_apart():
    refused = case("test_door", '<failure message="OSError: door is shut"/>')
    tries = [case("test_door"), case("test_seat"), case("test_rank"), case("test_door"), case("test_seat"), refused]

    found = read(counted_suite(3, *tries))

    assert sorted(found.outcomes) == [
        *[("test_door", "failed")] * 3,
        ("test_rank", "passed"),
        ("test_seat", "failed"),
        ("test_seat", "passed"),
    ]
    assert found.source.unread == ["No reason was found for 3 failures, first in test_door."]


@pytest.mark.parametrize("name", ["pytest", "jest"])
def test_namesakes_that_the_suite_counts_are_no_reruns(name):
    assert read(counted_suite(2, case("joins"), case("joins"), name=name)).outcomes == [("joins", "passed")] * 2


def test_pytests_second_case_for_a_failed_teardown_is_no_second_try():
    teardown = case("test_door", '<error message="failed on teardown with &quot;OSError: jammed&quot;"/>')

    found = read(counted_suite(1, case("test_door", '<failure message="door is shut"/>'), teardown))

    assert [each.reason for each in found.attempts] == ["door is shut"]


@pytest.mark.parametrize("declaration", ["", '<?xml version="1.0"?>'])
@pytest.mark.parametrize(("root", "tool"), [("test-run", "NUnit"), ("test-results", "NUnit"), ("assemblies", "xUnit")])
def test_the_xml_of_other_runners_is_refused_by_name(declaration, root, tool):
    with pytest.raises(BadInput, match=f"is the XML of {tool}.*not JUnit"):
        read(f"{declaration}<{root}><failure>no seat</failure></{root}>")


def test_a_failure_in_unknown_xml_is_no_package_failure():
    with pytest.raises(BadInput, match=r"holds no tests\. It begins with <outcome>"):
        read('<?xml version="1.0"?><outcome><failure>no seat</failure></outcome>')
