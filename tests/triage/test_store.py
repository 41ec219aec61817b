import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from stored_runs import Runs, failed, passed

from agonize.errors import BadInput
from agonize.triage import database, signatures
from agonize.triage.database import opened
from agonize.triage.findings import Rate
from agonize.triage.store import Origin, add_source, link_issue

HERE = Path(__file__).parent


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path / "triage.db")


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        return list(connection.iterdump())


def writer(path, code):
    start = f"import sys; from pathlib import Path; from stored_runs import *; runs = Runs(Path({str(path)!r}))\n"
    return subprocess.Popen([sys.executable, "-c", start + code], cwd=HERE, stdin=-1, stdout=-1, text=True)


def test_the_same_content_again_changes_nothing(runs):
    runs.add(failed(), digest="same", name="first")
    before = dump(runs.path)

    again = runs.add(failed(), digest="same", name="copy", commit="abc", labels={"a": "b"})

    assert (again, dump(runs.path)) == ("first", before)


def test_a_source_that_fails_halfway_leaves_nothing(runs):
    def records():
        yield failed("TestLost")
        raise BadInput("cut")

    runs.add(failed())
    before = dump(runs.path)

    with opened(runs.path) as connection, pytest.raises(BadInput):
        add_source(connection, records(), Origin(name="cut", modified=1))

    assert dump(runs.path) == before


def test_a_signature_keeps_the_version_of_its_rules(runs):
    runs.add(failed())

    assert runs.report().real.signatures[0].version == signatures.VERSION


@pytest.mark.parametrize("text", ["'); DROP TABLE attempts; --", "a\0b", "100% é😀"])
def test_any_text_comes_back_as_it_went_in(runs, text):
    runs.add(failed(text, package=text, reason=text, excerpt=text, labels={text: text}), name=text)

    [found] = runs.report().real.signatures

    assert {found.reason, found.excerpt, found.first.source, found.tests[0].test, *found.labels} == {text}


def test_half_a_character_and_impossible_times_are_stored_harmlessly(runs):
    runs.add(failed("Test\ud800", reason="\ud800", excerpt="\ud800", seconds=float("inf")), when=1e30)

    [test] = runs.report().real.tests

    assert (test.test, test.seconds, test.first.day) == ("Test\\ud800", 0, "2026-01-01")


def test_a_link_can_be_replaced_and_removed(runs):
    runs.add(failed())
    shown = []

    for issue in ("#1", "#2", None):
        with opened(runs.path) as connection:
            link_issue(connection, "s1", issue)
        shown.append(runs.report().real.signatures[0].issue)

    assert shown == ["#1", "#2", None]


def test_a_database_of_version_1_is_read_and_added_to(runs):
    execute(runs.path, (HERE / "store_version_1.sql").read_text())

    runs.add(passed("TestScale", package="e2e"), labels={"product": "autopilot"}, digest="new")
    report = runs.report()

    [signature], [test] = report.real.signatures, report.real.tests
    assert (signature.reason, signature.issue, signature.first.commit) == ("fleet <name> is not ready", "#7", "abc123")
    assert (signature.excerpt, signature.seconds, signature.version) == ("fleet simple-b is not ready", 5, 1)
    assert (test.state, test.rate, test.causes) == ("flaky", Rate(2, 4), {"environment": 2})
    assert (report.real.package_failures[0].reason, report.real.unread[0].what) == ("undefined: x", "It is cut short.")
    assert report.standin.tests[0].quarantined


def test_version_1_is_never_edited(runs, tmp_path, monkeypatch):
    def schema(path):
        return [" ".join(line.split()) for line in dump(path) if line.startswith("CREATE")]

    execute(tmp_path / "pinned.db", (HERE / "store_version_1.sql").read_text())
    monkeypatch.setattr(database, "MIGRATIONS", database.MIGRATIONS[:1])

    with opened(runs.path, create=True):
        assert schema(runs.path) == schema(tmp_path / "pinned.db")


def test_a_migration_is_applied_once_and_a_failing_one_not_at_all(runs, monkeypatch):
    runs.add(failed())
    before, known, step = dump(runs.path), database.MIGRATIONS, "ALTER TABLE tests ADD COLUMN owner"

    monkeypatch.setattr(database, "MIGRATIONS", [*known, (step, "nonsense")])
    with pytest.raises(BadInput):
        runs.report()
    assert dump(runs.path) == before

    monkeypatch.setattr(database, "MIGRATIONS", [*known, (step,)])
    assert runs.report().real.failures == runs.report().real.failures == 1
    assert "owner" in "".join(dump(runs.path))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda runs: (runs.add(passed()), execute(runs.path, "PRAGMA user_version = 99")), "99.*Upgrade agonize"),
        (lambda runs: execute(runs.path, "CREATE TABLE scores (points)"), "another program's database"),
        (lambda runs: runs.path.write_text("some notes\n" * 100), "not a database"),
    ],
    ids=["newer", "foreign", "text"],
)
def test_a_file_that_is_not_ours_to_write_is_refused_and_left_alone(runs, make, message):
    make(runs)
    before = runs.path.read_bytes()

    with pytest.raises(BadInput, match=message):
        runs.add(failed())

    assert runs.path.read_bytes() == before


def test_writers_at_once_lose_nothing_and_store_nothing_twice(runs):
    code = """
print(flush=True), input()
for number in range(10):
    runs.add(*[failed("Test{0}")] * 100, digest=f"{0}-{{number}}")
    runs.add(failed("TestShared"), digest=f"shared-{{number}}")"""
    with writer(runs.path, code.format("A")) as one, writer(runs.path, code.format("B")) as other:
        one.stdout.readline(), other.stdout.readline()
        for each in (one, other):
            print(file=each.stdin, flush=True)

    assert (one.returncode, other.returncode) == (0, 0)
    failures = {each.test: each.failures for each in runs.report().real.tests}
    assert failures == {"TestA": 1000, "TestB": 1000, "TestShared": 10}


def test_a_kill_in_mid_write_loses_nothing_that_was_stored(runs):
    runs.add(failed())
    before, size = dump(runs.path), runs.path.stat().st_size
    # The rows outgrow SQLite's cache, so that the file itself is half written when the last is reached.
    code = """
from agonize.triage import store
def pack(excerpt, first):
    if excerpt == b"last":
        print(flush=True), input()
    return excerpt
store.pack = pack
large = [failed(signature=f"s{number}", excerpt="x" * 10000) for number in range(1000)]
runs.add(*large, failed(excerpt="last"), digest="killed")"""
    with writer(runs.path, code) as killed:
        killed.stdout.readline()
        killed.kill()
    assert runs.path.stat().st_size > size

    assert runs.report().real.failures == 1
    assert dump(runs.path) == before
    assert runs.add(failed(), digest="killed") is None
