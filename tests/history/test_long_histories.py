"""A history that grows long goes on in Zstandard, and is read like any other."""

import pytest
from command_line import invoke
from history_builder import history, server

from agonize.checks.catalog import CHECKS
from agonize.checks.judge import judge
from agonize.errors import BadInput
from agonize.history import storage
from agonize.history.events import FORMAT, Ended, Header, Synced
from agonize.history.file import HistoryError, HistoryWriter, read_history
from agonize.record.recorder import Recorder
from agonize.report.saved import read_run
from agonize.run.folder import RunFolder
from agonize.triage.sources import is_run

EVENTS = 400


@pytest.fixture(autouse=True)
def soon_long(monkeypatch):
    monkeypatch.setattr(storage, "LONG", 5000)


def writing(folder, events=EVENTS):
    writer = HistoryWriter(folder / "history.jsonl")
    writer.write(Header(FORMAT, "a test", 1.0))
    for number in range(events):
        writer.write(Synced(f"watch {number} of a history that goes on and on"))
    return writer


def written(folder, events=EVENTS):
    writer = writing(folder, events)
    writer.write(Ended())
    writer.close()
    writer.close()
    return writer.path


def test_a_short_one_stays_plain_and_a_long_one_is_compact(tmp_path):
    short, long = written(tmp_path / "short", 10), written(tmp_path / "long")

    assert short.read_text().count("\n") == 12
    assert [each.name for each in long.parent.iterdir()] == ["history.jsonl.zst"]
    assert long.stat().st_size < len(lines := storage.zstd.decompress(long.read_bytes())) / 2
    assert lines.count(b"\n") == EVENTS + 2


@pytest.mark.parametrize("name", ["history.jsonl", "history.jsonl.zst"])
def test_every_event_can_be_read_before_the_file_is_closed(tmp_path, name):
    writer = writing(tmp_path)

    assert len(list(read_history(tmp_path / name))) == EVENTS + 1
    writer.close()


def test_wherever_it_is_cut_the_events_before_are_read_with_a_warning(tmp_path):
    whole = (path := written(tmp_path)).read_bytes()
    counts = []
    for size in range(len(whole) // 2, len(whole), 13):
        path.write_bytes(whole[:size])
        counts.append(len(list(read_history(path, (warnings := []).append))))
        assert "cut off" in warnings[0]

    assert counts == sorted(counts)
    assert counts[-1] > EVENTS > counts[0] > 0


@pytest.mark.parametrize(("servers", "name"), [(1, "history.jsonl"), (50, "history.jsonl.zst")])
def test_the_recorder_gives_the_verdict_that_the_file_gets(tmp_path, servers, name):
    steps = (
        server(state, f"s{number}", by="controller") for number in range(servers) for state in ("Shutdown", "Ready")
    )
    header, *events = history(*steps)
    recorder = Recorder(None, tmp_path / "history.jsonl", header, CHECKS)
    for event in events:
        recorder.record(event)
    recorder.close()

    judgement = recorder.judgement()

    assert (recorder.path.name, judgement.verdict) == (name, "invalid")
    assert judgement == judge(read_history(recorder.path), CHECKS)


def test_damage_is_named(tmp_path):
    content = bytearray((path := written(tmp_path)).read_bytes())
    content[-2] ^= 0xFF
    path.write_bytes(content)

    with pytest.raises(HistoryError, match="compressed data is damaged"):
        list(read_history(path))


def test_a_disk_that_fills_meanwhile_leaves_the_plain_file(tmp_path):
    (tmp_path / "history.jsonl.zst").symlink_to("/dev/full")

    with pytest.raises(OSError, match="No space"):
        writing(tmp_path)

    assert [each.name for each in tmp_path.iterdir()] == ["history.jsonl"]
    assert len(list(read_history(tmp_path / "history.jsonl"))) > 10


def test_a_killed_run_of_long_histories_is_checked_drawn_triaged_and_replaced(tmp_path):
    histories = [written(tmp_path), written(tmp_path / "attempts/test-0a0b0c")]

    assert f"{2 * (EVENTS + 2)} events in 2 histories" in invoke("check", str(tmp_path)).stdout
    assert [test.history for test in read_run(tmp_path).tests] == ["attempts/test-0a0b0c/history.jsonl.zst"]
    assert (invoke("report", str(histories[0])).exit_code, is_run(tmp_path)) == (0, True)
    RunFolder(tmp_path).begin()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("size", [0, 5, 200])
def test_a_kill_while_it_is_being_compacted_leaves_one_history(tmp_path, size):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/history.jsonl.zst").write_bytes(written(tmp_path / "long").read_bytes()[:size])
    written(tmp_path / "run", 10)

    assert "12 events in 1 history" in invoke("check", str(tmp_path / "run")).stdout


def test_one_that_a_user_compressed_is_read_and_never_deleted(tmp_path):
    plain = written(tmp_path, 10)
    (theirs := tmp_path / "history.jsonl.zst").write_bytes(storage.zstd.compress(plain.read_bytes()))

    assert list(read_history(theirs)) == list(read_history(plain))
    with pytest.raises(BadInput, match="not known to be agonize's"):
        RunFolder(tmp_path).begin()
