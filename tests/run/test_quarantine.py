import datetime

import pytest

from agonize.errors import BadInput
from agonize.run.retries import Quarantine

CLEAN = '[[test]]\nid = "e2e/test_a.py::test_b"\nreason = "café is slow"\nuntil = 2031-01-31\n'


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "q.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return Quarantine.read(str(tmp_path / "q.toml"))

    return read


@pytest.mark.parametrize("saved", ["\ufeff" + CLEAN.replace("\n", "\r\n"), CLEAN.replace("2031-01-31", '"2031-01-31"')])
def test_file_as_people_save_it_reads_like_a_clean_one(read, saved):
    assert read(saved) == read(CLEAN)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (CLEAN.replace("until = 2031-01-31\n", ""), "missing required field `until`"),
        (CLEAN.replace("café is slow", " "), "test[0].reason"),
        (CLEAN.replace("2031-01-31", "31/01/2031"), "line 4"),
        (CLEAN.replace("[[test]]", "[[tests]]"), "unknown field `tests`"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("#" * 2**21, "over the limit of 1 MiB"),
    ],
    ids=lambda each: each[:30],
)
def test_mistake_is_refused_with_its_cause(read, content, says):
    with pytest.raises(BadInput, match=r"q\.toml") as refusal:
        read(content)

    assert says in str(refusal.value)


def test_only_a_file_that_was_named_must_exist(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert Quarantine.read(None) == Quarantine()
    with pytest.raises(BadInput, match="No such file"):
        Quarantine.read("quarantine.toml")


@pytest.mark.parametrize(("name", "covered"), [("test_b", True), ("test_b[grpc]", True), ("test_b_too", False)])
def test_entry_covers_its_test_with_any_parameters(read, name, covered):
    assert bool(read(CLEAN).entry_for(f"e2e/test_a.py::{name}")) == covered


@pytest.mark.parametrize(("days", "expired"), [(-1, True), (1, False)])
def test_entry_expires_after_its_last_day(read, days, expired):
    [entry] = read(CLEAN.replace("2031-01-31", str(datetime.date.today() + datetime.timedelta(days)))).test

    assert entry.expired == expired
