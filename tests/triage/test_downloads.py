import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from command_line import invoke
from reading import ASSERTION, PYTEST, events, prefixed, read

from agonize.triage import adding
from agonize.triage.readers import decoding

LOG = (
    f"=== RUN   TestRank\n--- PASS: TestRank (1.50s)\n=== RUN   TestJoin\n{ASSERTION}--- FAIL: TestJoin (1.50s)\n"
    "FAIL\nFAIL\tarena\t3.008s\n"
)
JSON = events("TestRank", "pass") + events("TestJoin", "fail", ASSERTION) + events(None, "fail")
XML = (
    '<testsuite name="arena"><testcase name="TestRank" time="1.500"/>'
    f'<testcase name="TestJoin" time="1.500"><failure>{ASSERTION}</failure></testcase></testsuite>'
)
PYTESTS_XML = (
    '<testsuite name="pytest" tests="2"><testcase classname="tests.test_door" name="test_opens" time="0.01"/>'
    '<testcase classname="tests.test_door.TestLatch" name="test_holds[2]" time="0.02">'
    '<failure message="OSError: the latch has come loose"/></testcase></testsuite>'
)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def triage(*arguments, status=0):
    result = invoke("triage", *arguments)
    assert result.exit_code == status, result.output
    return result


def stored():
    real = json.loads(triage("report", "--json").stdout)["real"]
    return real["runs"], real["failures"]


def save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def stamped(log, day=2, second=0):
    return prefixed(f"2031-01-0{day}T03:04:0{second}.1234567Z ", log)


def exported(log):
    return [
        {"insertId": f"b-{number}", "textPayload": line, "timestamp": f"2031-01-02T03:04:0{number // 12}Z"}
        for number, line in enumerate(prefixed('Step #3 - "e2e": \x1b[0m', log).splitlines())
    ]


def githubs_logs():
    first, second = stamped(LOG), stamped(LOG.replace("TestJoin", "TestLeave"), second=5)
    return {
        "0_unit (linux).txt": stamped("Current runner version\n") + first + second,
        "unit (linux)/system.txt": stamped("Waiting for a runner\n"),
        "unit (linux)/3_Run lobby.txt": first,
        "unit (linux)/4_Run hall.txt": second,
        "1_unit (arm).txt": stamped(LOG),
        "unit (arm)/3_Run lobby.txt": stamped(LOG),
    }


def zipped(files):
    with zipfile.ZipFile("logs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return "logs.zip"


@pytest.mark.parametrize("paths", [["logs.zip"], ["logs"], ["logs", "logs.zip"], ["."]])
def test_githubs_logs_count_each_failure_once_packed_or_not(paths):
    zipped(githubs_logs())
    for name, text in githubs_logs().items():
        save(f"logs/{name}", text)

    triage("add", *paths)

    assert stored() == (2, 3)
    [signature] = json.loads(triage("report", "--json").stdout)["real"]["signatures"]
    assert signature["labels"] == {"job": {"unit (linux)": 2, "unit (arm)": 1}}


def test_a_zip_file_can_be_parsed_and_searched_with():
    triage("add", save("old.log", LOG.replace("1.50s", "2.00s")))

    assert "3 passed, 3 failed" in triage("parse", zipped(githubs_logs())).stdout
    assert "never seen" not in triage("search", "logs.zip").stdout


def test_a_zip_file_that_is_damaged_or_too_large_is_refused(monkeypatch):
    whole = Path(zipped(githubs_logs())).read_bytes()
    Path("cut.zip").write_bytes(whole[:-30])

    assert "Cannot unpack cut.zip" in triage("parse", "cut.zip", status=2).stderr
    monkeypatch.setattr(decoding, "FILE_LIMIT", 3000)
    assert "logs.zip is over the limit" in triage("parse", "logs.zip", status=2).stderr


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    "dump",
    [lambda entries: json.dumps(entries, indent=2), json.dumps, lambda entries: "\n".join(map(json.dumps, entries))],
)
def test_cloud_builds_export_is_read_in_any_order(order, dump, monkeypatch):
    monkeypatch.setattr(decoding, "_BLOCK", 500)

    found, plain = read(dump([{"jsonPayload": {}}, *order(exported(LOG))])), read(LOG)

    assert (found.outcomes, found.signatures, found.source.unread) == (plain.outcomes, plain.signatures, [])
    assert (found.attempts[0].package, found.attempts[0].labels) == ("arena", {"step": "e2e"})


def test_entries_within_one_microsecond_are_put_in_order():
    entries = [
        {"textPayload": line, "timestamp": f"2031-01-02T03:04:05.123456{number:03}Z"}
        for number, line in enumerate(LOG.splitlines())
    ]

    assert read(json.dumps(entries[::-1])).signatures == read(LOG).signatures


def test_an_export_of_several_builds_or_in_yaml_is_refused_by_name():
    builds = [each | {"resource": {"labels": {"build_id": build}}} for build in "ab" for each in exported(LOG)]

    assert "holds 2 builds" in triage("add", save("a.json", json.dumps(builds)), status=2).output
    assert "--format=json" in triage("add", save("a.yaml", yaml.safe_dump_all(exported(LOG))), status=2).output


def test_an_export_that_is_cut_short_says_so():
    assert "export is cut short" in read(json.dumps(exported(LOG))[:-20]).source.unread[0]


@pytest.mark.parametrize(
    "files",
    [
        [LOG, stamped(LOG), prefixed("tests-1 | ", LOG), json.dumps(exported(LOG)), JSON, XML],
        [XML, LOG],
        [stamped(f"setting up\n{LOG}"), stamped(LOG)],
        [PYTESTS_XML, PYTEST],
        [PYTESTS_XML, "".join(line for line in PYTEST.splitlines(True) if "%]" not in line)],
    ],
)
def test_one_run_counts_once_however_many_files_tell_of_it(files):
    names = [save(f"{number}.txt", text) for number, text in enumerate(files)]

    assert "as 0.txt" in triage("add", *names).stdout
    triage("add", *names)

    assert stored() == (1, 1)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (f"build 1\n{LOG}", f"build 2\n{LOG}"),
        (stamped(LOG), stamped(LOG, second=9)),
        (stamped(LOG), prefixed("tests-1 | ", stamped(LOG, day=3))),
        (LOG, stamped(LOG.replace("3.008s", "3.009s"))),
        (LOG, stamped(LOG.replace("lobby-x7k2p", "lobby-b4c5d"))),
        (LOG, XML.replace("1.500", "1.700")),
        (LOG, XML.replace("knocking at", "leaving by")),
        (f"--- FAIL: TestJoin (1.50s)\n{ASSERTION}", XML),
        (LOG, XML.replace("TestRank", "TestDeal")),
    ],
)
def test_two_runs_with_the_same_results_count_twice(first, second):
    triage("add", save("a.txt", first), save("b.txt", second))

    assert stored() == (2, 2)


@pytest.mark.parametrize(
    "options",
    [("--commit=abc", "--commit=def"), ("--label=os=a", "--label=os=b"), ("--date=2031-01-02", "--date=2031-01-03")],
)
def test_what_the_user_says_of_two_files_tells_their_runs_apart(options):
    triage("add", save("a.txt", LOG), options[0])
    triage("add", save("b.xml", XML), options[1])

    assert stored() == (2, 2)


def test_a_run_takes_only_one_file_of_each_kind():
    triage("add", save("a.xml", XML), *(save(f"{day}.log", stamped(LOG, day)) for day in (2, 3, 4)))

    assert stored() == (3, 3)


def test_a_failure_with_no_reason_matches_nothing():
    silent = "=== RUN   TestJoin\n--- FAIL: TestJoin ({}s)\nFAIL\n"
    triage("add", save("a.log", silent.format(1)))

    found = json.loads(triage("search", save("b.log", silent.format(2)), "--json").stdout)

    assert [(each["seen"], each["near"]) for each in found["answers"]] == [([], [])]
    assert found["unread"] == ["No reason was found for 1 failure, first in TestJoin."]
    assert "cannot be matched" in triage("search", "b.log").stdout


def test_reading_on_several_cores_stores_the_same_in_the_same_order(monkeypatch):
    def rows(database):
        with closing(sqlite3.connect(database)) as opened:
            return opened.execute(
                "SELECT name, attempts.* FROM attempts JOIN sources ON source = sources.id"
            ).fetchall()

    for day in range(1, 6):
        save(f"logs/{day}.log", stamped(LOG, day))
    save("logs/3.xml", "<test-run/>")
    alone = triage("add", "logs", "--db=alone.db", status=2)
    monkeypatch.setattr(adding, "_processes_for", lambda sources: 2)

    pooled = triage("add", "logs", "--db=pooled.db", status=2)

    assert (len(rows("pooled.db")), rows("pooled.db"), pooled.stderr) == (10, rows("alone.db"), alone.stderr)


def test_green_runs_that_tell_no_times_count_twice():
    log, xml = (
        "=== RUN   TestRank\n--- PASS: TestRank (0.00s)\nPASS\n",
        '<testsuite><testcase name="TestRank"/></testsuite>',
    )

    triage("add", save("a.txt", log), save("b.xml", xml))

    assert stored() == (2, 0)
