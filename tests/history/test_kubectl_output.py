import gzip
import io
import json
import lzma
import zipfile

import pytest

from agonize.checks.catalog import CHECKS
from agonize.checks.judge import judge
from agonize.history import events
from agonize.history.file import HistoryError
from agonize.history.kubectl import read_kubectl
from agonize.history.redact import redact_text
from agonize.history.saved import Printed, Recorded, find_histories

EXPIRED = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old resource version"}}


def notice(change, name, state="Ready", kind="GameServer", writer=None, **metadata):
    metadata |= {"name": name, "namespace": "demo", "uid": name, "resourceVersion": "1"}
    if writer:
        metadata["managedFields"] = [{"manager": writer, "fieldsV1": {"f:status": {"f:state": {}}}}]
    status = {"state": state, "note": 'é }{ "\n😀', "more": [None, True, False, -1.5e30]}
    return {"type": change, "object": {"kind": kind, "metadata": metadata, "status": status}}


def printed(notices, **style):
    return "".join(json.dumps(each, **style) + "\n" for each in notices).encode()


NOTICES = [notice("ADDED", "a"), notice("MODIFIED", "a", "Allocated", writer="extensions"), notice("ADDED", "b")]


@pytest.fixture
def save(tmp_path):
    def write(content, name="servers.json"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else printed(content))
        return tmp_path / name

    return write


def read(*paths):
    warnings = []
    header, *rest = read_kubectl(paths, warnings.append)
    assert header.observed
    return rest, warnings


def outline(path):
    return ", ".join(
        f"{event.change} {event.object.metadata.name}" if isinstance(event, events.Seen) else type(event).__name__
        for event in read(path)[0]
    )


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(printed(NOTICES), id="one a line"),
        pytest.param(printed(NOTICES, indent=4), id="pretty"),
        pytest.param(printed(NOTICES, indent=0), id="not indented"),
        pytest.param(printed(NOTICES, indent="\t", sort_keys=True), id="tabs and sorted keys"),
        pytest.param(gzip.compress(printed(NOTICES, indent=2), mtime=0), id="gzipped"),
        pytest.param(b"\xef\xbb\xbf" + printed(NOTICES, indent=2).replace(b"\n", b"\r\n"), id="from Windows"),
        pytest.param(printed([*NOTICES, {"type": "BOOKMARK", "object": {}}]).rstrip(), id="a bookmark"),
    ],
)
def test_every_way_of_printing_reads_alike(save, content):
    path = save(content)

    found, warnings = read(path)

    assert outline(path) == "listed a, Synced, modified a, added b"
    assert (found[0].writer, found[2].writer, warnings) == ("", "extensions", [])
    assert find_histories([path], pytest.fail) == [Printed((path,))]


@pytest.mark.parametrize(
    ("notices", "expected"),
    [
        pytest.param([notice("ADDED", "a"), notice("ADDED", "b")], "listed a, listed b, Synced", id="only a list"),
        pytest.param([notice("DELETED", "a")], "Synced, deleted a", id="--watch-only"),
        pytest.param([*NOTICES[:2], EXPIRED], "listed a, Synced, modified a, Gap", id="expired"),
        pytest.param(
            [*NOTICES[:2], EXPIRED, notice("ADDED", "b")],
            "listed a, Synced, modified a, Gap, listed b, vanished a, Synced",
            id="started again after it expired",
        ),
        pytest.param(
            [*NOTICES, notice("ADDED", "a")],
            "listed a, Synced, modified a, Gap, listed b, listed a, Synced",
            id="started again",
        ),
        pytest.param(
            [notice("ADDED", name) for name in "acbc"],
            "listed a, listed c, Synced, Gap, listed b, listed c, vanished a, Synced",
            id="started again with no change between the lists",
        ),
    ],
)
def test_lists_are_told_from_changes(save, notices, expected):
    assert outline(save(notices)) == expected


@pytest.mark.parametrize("style", [{}, {"indent": 2, "ensure_ascii": False}], ids=["one a line", "pretty"])
def test_an_object_cut_anywhere_is_left_out_with_a_warning(save, style):
    whole, last = printed(NOTICES[:2], **style), printed(NOTICES[2:], **style).rstrip()
    line = whole.count(b"\n") + 1
    for length in range(1, len(last)):
        path = save(whole + last[:length])

        found, [warning] = read(path)

        assert len(found) == 3
        assert warning.startswith(f"{path}:{line}: the history is cut off")


def test_cut_compressed_data_is_read_up_to_the_cut(save):
    found, [warning] = read(save(gzip.compress(printed(NOTICES))[:-4]))

    assert (len(found), "cut off" in warning) == (4, True)


def test_pods_are_sorted_into_games_and_agones_itself(save):
    labels = [{"agones.dev/gameserver": "a"}, {"app": "agones"}, {"app": "dns"}]

    found, _ = read(save([notice("ADDED", str(each), kind="Pod", labels=each) for each in labels]))

    assert [event.watch for event in found if isinstance(event, events.Seen)] == ["pod", "system-pod"]


@pytest.mark.parametrize(("writer", "broken"), [("controller", True), ("kubectl-edit", False)])
def test_only_agones_answers_for_an_illegal_move(save, writer, broken):
    path = save([notice("ADDED", "a"), notice("MODIFIED", "a", "Creating", writer=writer)])

    assert (judge(read_kubectl([path], pytest.fail), CHECKS).checks["legal-transitions"] == "invalid") == broken


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (printed(NOTICES) + b"error: gone\n", ":4: not a watch event"),
        (printed(NOTICES)[:40] + printed(NOTICES), ":1: not a watch event"),
        (printed([notice("ADDED", "a", kind="Service")]), ":1: no check reads the kind Service"),
        (printed([{"type": "ADDED", "object": {"kind": "Fleet"}}]), ":1: not a whole Fleet"),
        (printed(NOTICES).replace(b"\n", b"\r"), ":1: not a watch event.*LF or CRLF"),
        (b"\x1f\x8b" + b"x" * 30, ":1: the compressed data is damaged"),
    ],
    ids=["standard error", "damage", "another kind", "no metadata", "CR", "bad gzip"],
)
def test_what_cannot_be_read_is_refused_with_its_place(save, content, complaint):
    with pytest.raises(HistoryError, match=complaint):
        read(save(content))


def test_two_files_of_one_kind_are_refused(save):
    with pytest.raises(HistoryError, match=r"monday\.json holds GameServers too"):
        read(save(NOTICES, "monday.json"), save(NOTICES, "tuesday.json"))


def test_a_folder_is_one_history_and_says_what_it_leaves_out(save, tmp_path):
    files = save([notice("ADDED", "f", kind="Fleet")], "fleets.log"), save(NOTICES)
    for name, content in {"autoscalers.json": b"", "meta.json": b"{}", "README": b"Notes"}.items():
        save(content, name)
    warnings = []

    assert find_histories([tmp_path, files[0]], warnings.append) == [Printed(files)]
    assert [text.split()[0] for text in warnings] == [
        str(tmp_path / name) for name in ("README", "autoscalers.json", "meta.json")
    ]


def test_an_empty_file_is_a_kind_without_objects_only_beside_kubectls_output(save, tmp_path):
    (tmp_path / "run").mkdir()
    lost, servers = save(b"", "run/history.jsonl"), save(NOTICES)
    save(b"", "history.jsonl")

    assert find_histories([tmp_path], lambda text: None) == [Recorded(lost), Printed((servers,))]


def test_a_kind_without_objects_may_have_a_folder_of_its_own(save, tmp_path):
    for folder in ("fleets", "servers"):
        (tmp_path / folder).mkdir()
    empty, servers = save(b"", "fleets/out.json"), save(NOTICES, "servers/out.json")

    for paths in ([tmp_path], [empty, servers], [servers.parent, empty.parent]):
        assert find_histories(paths, lambda text: None) == [Printed((servers,))]


def test_kinds_in_several_folders_are_one_history_unless_one_is_there_twice(save, tmp_path):
    for folder in ("monday/more", "tuesday"):
        (tmp_path / folder).mkdir(parents=True)
    monday = save([notice("ADDED", "f", kind="Fleet")], "monday/more/f"), save(NOTICES, "monday/s")
    assert find_histories([tmp_path], pytest.fail) == [Printed(monday)]

    tuesday = save(NOTICES, "tuesday/s")

    for paths in ([tmp_path], [tuesday, *monday], [tuesday.parent, tmp_path / "monday"]):
        assert find_histories(paths, pytest.fail) == [Printed(monday), Printed((tuesday,))]


def test_a_failed_watch_in_a_joined_file_is_a_gap_of_its_own_kind_only(save):
    fleets = [notice("ADDED", "f", kind="Fleet")]

    for joined in ([*fleets, *NOTICES, EXPIRED], [*NOTICES, EXPIRED, *fleets]):
        assert [event.watch for event in read(save(joined))[0] if isinstance(event, events.Gap)] == ["gameserver"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_what_powershell_saved_gives_the_same_events(save, encoding, pack):
    text = printed(NOTICES, indent=4).decode().replace('"metadata": {', '"metadata": {"labels": {"map": "Köln 🏁"},')
    wide = save(pack(f"\ufeff{text}".replace("\n", "\r\n").encode(encoding)), "wide.txt")

    assert find_histories([wide], pytest.fail) == [Printed((wide,))]
    assert read(wide)[0][1:] == read(save(text.encode()))[0][1:]
    assert "Köln 🏁" in repr(read(wide)[0])


def test_utf_16_that_is_cut_within_a_character_is_only_cut(save):
    _, [warning] = read(save(printed(NOTICES).decode().encode("utf-16")[:-9]))

    assert "cut off" in warning


def zipped(content):
    with zipfile.ZipFile(stored := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("servers.json", content)
    return stored.getvalue()


UNREADABLE = {
    "UTF-16 with no mark": printed(NOTICES).decode().encode("utf-16-le"),
    "UTF-32 with no mark": printed(NOTICES).decode().encode("utf-32-be"),
    "gzipped UTF-32": gzip.compress(printed(NOTICES).decode().encode("utf-32")),
    "zip": zipped(printed(NOTICES)),
    "xz": lzma.compress(printed(NOTICES)),
    "damaged gzip": b"\x1f\x8b" + b"x" * 30,
    "a stub of gzip": gzip.compress(printed(NOTICES))[:20],
    "messages first": b"Warning: something from kubectl\n" * 99 + printed(NOTICES, indent=4),
    "an array": json.dumps(NOTICES, indent=2).encode(),
    "wrapped by a logger": printed({"log": line} for line in printed(NOTICES).decode().splitlines()),
    "bare objects": printed([{"apiVersion": "v1", "kind": "List"}]),
    "YAML": b'object:\n  metadata:\n    resourceVersion: "7"\ntype: ADDED\n',
    "a table": b"EVENT      NAME   STATE\nADDED      a      Ready\n",
    "a refusal": b"Error from server (Forbidden): gameservers is forbidden\n",
    "only a failed watch": printed([EXPIRED]),
    "cut in its first object": printed(NOTICES)[:80],
    "cut in its first word": b'{"ty',
    "a history with no header": b'{"type":"synced","watch":"pod"}\n',
}


@pytest.mark.parametrize("name", ["servers.json", "README", "events.txt", "deep/er/summary.json"])
@pytest.mark.parametrize("form", UNREADABLE)
def test_what_may_be_a_recording_is_not_left_out_of_its_folder(save, tmp_path, form, name):
    (tmp_path / "deep/er").mkdir(parents=True)
    save([notice("ADDED", "a", kind="Fleet")], "fleets.json")
    save(UNREADABLE[form], name)

    with pytest.raises(HistoryError, match=f"{name}:1"):
        [list(history.read(lambda text: None)) for history in find_histories([tmp_path], pytest.fail)]


def test_damage_before_a_last_line_with_no_end_is_not_taken_for_a_cut(save):
    damaged = printed(NOTICES[1:2], indent=2).replace(b'"kind"', b"oops").removesuffix(b"\n}\n")

    with pytest.raises(HistoryError, match=":2: not a watch event"):
        read(save(printed(NOTICES[:1]) + damaged))


def test_links_are_followed_once_and_a_broken_one_is_refused(save, tmp_path):
    for folder in ("given", "elsewhere"):
        (tmp_path / folder).mkdir()
    save(NOTICES, "elsewhere/servers")
    (tmp_path / "given/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "given/loop").symlink_to(tmp_path / "given")
    assert find_histories([tmp_path / "given"], pytest.fail) == [Printed((tmp_path / "given/link/servers",))]

    (tmp_path / "given/pods").symlink_to(tmp_path / "gone")

    with pytest.raises(HistoryError, match=r"pods is .* a broken link"):
        find_histories([tmp_path / "given"], pytest.fail)


HISTORY = b'{"type":"history","format":1,"name":"t","started":0}\n'


def test_text_in_the_place_of_a_recording_is_named(save, tmp_path):
    save(NOTICES)
    save(b"bash: kubectl: command not found\n", "pods.txt")
    warnings = []

    find_histories([tmp_path], warnings.append)

    assert ["pods.txt" in each for each in warnings] == [True]


def test_a_recording_is_not_taken_for_a_runs_log_by_its_name(save, tmp_path):
    (tmp_path / "logs").mkdir()
    save(HISTORY, "history.jsonl")
    save(b"Last login: today\n" + printed(NOTICES), "logs/servers.log")

    with pytest.raises(HistoryError, match=r"servers\.log"):
        find_histories([tmp_path], print)


def test_allures_copies_in_a_run_are_not_judged_again(save, tmp_path):
    (tmp_path / "allure").mkdir()
    own, name = save(HISTORY, "history.jsonl"), "allure/123e4567-e89b-12d3-a456-426614174000-attachment"
    save(HISTORY, f"{name}.jsonl")
    save(b'{"gs":{"resourceVersion":"1"}}\n', f"{name}.txt")

    assert find_histories([tmp_path], pytest.fail) == [Recorded(own)]


def test_an_environment_value_in_the_files_is_masked_in_what_is_printed(save):
    server = notice("ADDED", "a")
    container = {"name": "game", "env": [{"name": "KEY", "value": "sk-live-42"}]}
    server["object"]["spec"] = {"template": {"spec": {"containers": [container]}}}

    read(save([server]))

    assert redact_text("bad key sk-live-42") == "bad key REDACTED"
