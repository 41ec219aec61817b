import json

import msgspec
import pytest

from agonize.history import file as history_file
from agonize.history.events import FORMAT, Ended, Header, Invoked, Synced, Target
from agonize.history.file import HistoryError, HistoryWriter, read_history
from agonize.history.redact import LAST_APPLIED, redact, redacted_json

HEADER = b'{"type":"history","format":1,"name":"test","started":0}'
SYNCED = b'{"type":"synced","watch":"pod"}'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.jsonl"


@pytest.fixture
def writer(path):
    writer = HistoryWriter(path)
    yield writer
    writer.close()


def read(path):
    warnings = []
    return list(read_history(path, warnings.append)), warnings


def pod_with(secret):
    metadata = {
        "name": "a",
        "uid": "uid-a",
        "resourceVersion": "1",
        "annotations": {LAST_APPLIED: json.dumps({"token": secret})},
        "managedFields": [{"manager": "kubectl"}],
    }
    env = [{"name": "TOKEN", "value": secret}, {"name": "POD", "valueFrom": {"fieldRef": {}}}]
    return {"metadata": metadata, "spec": {"priority": 7, "containers": [{"name": "game", "env": env}]}}


def test_a_reader_sees_what_the_writer_returned_before_the_file_is_closed(writer, path):
    events = [
        Header(format=FORMAT, name="test", started=1.0),
        {"type": "pod", "change": "added", "object": pod_with("x")},
        Ended(time=-5),
    ]

    written = [writer.write(event) for event in events]

    assert read(path) == (written, [])
    assert 0 <= written[0].time <= written[1].time <= written[2].time


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"containers": [{"name": "game", "env": [{"name": "KEY", "value": "long-one"}], "args": ["-k=long-one"]}]},
        {"ephemeralContainers": [{"name": "debug", "env": [{"name": "KEY", "value": "pin"}]}]},
        {"hostname": "{Name:KEY,Value:pin,ValueFrom:nil}"},
    ],
)
def test_a_pod_with_only_agones_own_environment_is_redacted_like_any_other(changes):
    sidecar = {"name": "agones-gameserver-sidecar", "env": [{"name": "GAMESERVER_NAME", "value": "fleet-abcde"}]}
    game = {"name": "game", "env": [{"name": "PORT", "value": "9357"}, {"name": "POD", "valueFrom": {}}]}
    event = {"type": "pod", "object": {"spec": {"initContainers": [sidecar], "containers": [game]} | changes}}
    untouched = json.dumps(event)

    line = redacted_json(event)

    assert (json.loads(line), json.dumps(event)) == (redact(event), untouched)
    assert not any(value in line for value in (b"fleet-abcde", b'"9357"', b"long-one", b"pin"))


def test_the_file_keeps_fields_that_no_view_names(writer, path):
    writer.write({"type": "pod", "change": "added", "object": pod_with("x")})

    assert json.loads(path.read_bytes())["object"]["spec"]["priority"] == 7


@pytest.mark.parametrize(
    "event",
    [
        {"type": "pod", "change": "added", "object": pod_with("hunter2")},
        Invoked(
            operation="1",
            action="create",
            target=Target("Fleet", "demo"),
            request={"spec": {"template": pod_with("hunter2")}},
        ),
        Invoked(
            operation="1",
            action="create",
            target=Target("Fleet", "demo"),
            request={"containers": ({"env": tuple(pod_with("hunter2")["spec"]["containers"][0]["env"])},)},
        ),
    ],
    ids=["a watched object", "a request", "a request with tuples"],
)
def test_secrets_never_reach_the_file(writer, path, event):
    writer.write(event)

    text = path.read_text()
    assert "hunter2" not in text
    assert "managedFields" not in text
    assert "TOKEN" in text
    assert "fieldRef" in text


def test_an_event_that_no_reader_would_take_does_not_spoil_the_file(writer, path):
    header = writer.write(Header(format=FORMAT, name="test", started=1.0))

    with pytest.raises(msgspec.ValidationError):
        writer.write({"type": "pod", "change": "added", "object": {}})

    assert read(path) == ([header], [])


def test_masks_are_equal_only_for_equal_values_and_leave_the_original_alone():
    original = pod_with("one")

    assert redact(original) == redact(pod_with("one")) != redact(pod_with("two"))
    assert original == pod_with("one")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"\xef\xbb\xbf" + HEADER + b"\n" + SYNCED + b"\n", id="byte order mark"),
        pytest.param(HEADER + b"\r\n" + SYNCED + b"\r\n", id="CRLF"),
        pytest.param(b"\n" + HEADER + b"\n \n" + SYNCED + b"\n\n", id="blank lines"),
        pytest.param(HEADER + b"\n" + SYNCED, id="no last newline"),
        pytest.param(HEADER + b'\n{"type":"synced","watch":"pod","new":1}\n', id="an unknown field"),
    ],
)
def test_harmless_differences_are_ignored(path, content):
    path.write_bytes(content)

    assert read(path) == ([Header(format=1, name="test", started=0), Synced(watch="pod")], [])


def test_a_last_line_cut_anywhere_is_left_out_with_a_warning(path):
    line = '{"type":"gap","time":1.5,"watch":"pod","reason":"trop âgé"}'.encode()
    for length in range(1, len(line)):
        path.write_bytes(HEADER + b"\n" + SYNCED + b"\n" + line[:length])

        events, [warning] = read(path)

        assert len(events) == 2
        assert warning.startswith(f"{path}:3: the history is cut off")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        pytest.param(b"apiVersion: v1\n", ":1: not a history", id="YAML"),
        pytest.param(b"[1]\n", ":1: not a history", id="a JSON array"),
        pytest.param(SYNCED + b"\n", ":1: not a history", id="no header"),
        pytest.param(HEADER.decode().encode("utf-16-le"), ":1: not a history.*UTF-8", id="UTF-16 with no mark"),
        pytest.param(b"\xff\xfe{\0\0\xd8" + b"a\0" * 9, ":1: the UTF-16 is damaged", id="half a character"),
        pytest.param(b'{"type":"history","format":99}\n', "format 99.*Upgrade", id="a newer format"),
        pytest.param(HEADER + b"\n{oops\n" + SYNCED, ":2: not an event", id="damage in the middle"),
        pytest.param(HEADER + b'\n{"type":"nonsense"}', ":2: not an event", id="an unknown event"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_place(path, content, complaint):
    path.write_bytes(content)

    with pytest.raises(HistoryError, match=complaint):
        read(path)


def test_a_missing_file_is_named(path):
    with pytest.raises(HistoryError, match=path.name):
        read(path)


def test_an_endless_line_is_refused(path, monkeypatch):
    monkeypatch.setattr(history_file, "LINE_LIMIT", 100)
    path.write_bytes(HEADER + b"\n" + b"x" * 200)

    with pytest.raises(HistoryError, match=":2: the line is over the limit"):
        read(path)
