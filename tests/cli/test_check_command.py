import json

import pytest
from command_line import invoke
from rig import AGONIZE, run

from agonize.checks.base import Tally
from agonize.checks.catalog import CHECKS
from agonize.checks.judge import Judgement
from agonize.cli.saved import in_words

HEADER = {"type": "history", "format": 1, "name": "test", "started": 0, "namespace": "demo"}
SYNCED = [{"type": "synced", "watch": watch} for watch in ("gameserver", "gameserverset", "fleet", "pod")]


def history(*states):
    """One server that goes through these states."""
    versions = [
        {
            "type": "gameserver",
            "time": number,
            "change": "modified" if number > 1 else "added",
            "object": {
                "metadata": {"name": "a", "namespace": "demo", "uid": "uid-a", "resourceVersion": str(number)},
                "status": {"state": state},
            },
        }
        for number, state in enumerate(states, 1)
    ]
    return "".join(json.dumps(line) + "\n" for line in [HEADER, *SYNCED, *versions, {"type": "end"}])


VALID = history("Creating", "Starting")
INVALID = history("Creating", "Starting", "Creating")
IDLE = history()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def save(folder):
    def write(text, name="history.jsonl"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        return name

    return write


def check(*arguments):
    return invoke("check", *arguments, catch_exceptions=False)


def test_a_valid_history_passes_and_shows_each_check(save):
    result = check(save(VALID))

    assert (result.exit_code, result.stderr) == (0, "")
    assert ["legal-transitions", "valid"] in [line.split()[:2] for line in result.stdout.splitlines()]
    assert result.stdout.endswith("valid: 8 events in 1 history\n")


def test_a_violation_fails_with_its_promise_object_and_evidence(save):
    result = check(save(INVALID))

    assert result.exit_code == 1
    assert result.stdout.startswith("legal-transitions: ")
    for part in ("Promise: ", "Object:  demo/a", "3.000 s  GameServer demo/a is Creating"):
        assert part in result.stdout


def test_notices_are_shown_up_to_a_limit():
    text = in_words(Judgement("valid", 1, {"a": "valid"}, [], [], [f"a: number {n}" for n in range(23)]), 1)

    assert text.startswith("Notice: a: number 0\n")
    assert "Notice: a: number 19\n... and 3 more notices" in text


def test_each_check_says_how_often_it_judged_and_what_it_skipped():
    tallies = {"first": Tally(1200, {"rare": 1, "it was\nbusy": 20})}

    text = in_words(Judgement("valid", 1, {"first": "valid", "idle": "not-checked"}, [], [], tallies=tallies), 1)

    assert text.splitlines()[:4] == [
        "check  verdict         judged  skipped",
        "first  valid            1,200       20  it was busy",
        "                                     1  rare",
        "idle   not-checked          0",
    ]


def test_tallies_add_up_over_histories(save):
    def judged(*files):
        return json.loads(check(*files, "--json").stdout)["tallies"]["legal-transitions"]["judged"]

    assert judged(save(VALID, "a"), save(VALID, "b")) == 2 * judged("a") > 0


def test_text_that_the_locale_lacks_is_escaped(save, folder, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    name = save(INVALID.replace("demo", "d\\u00e9mo"))

    assert "Object:  d\\xe9mo/a" in run(*AGONIZE, "check", name, cwd=folder).stdout
    assert json.loads(run(*AGONIZE, "check", name, "--json", cwd=folder).stdout)["violations"][0]["object"] == "démo/a"


def test_json_has_the_promised_shape(save):
    result = check(save(INVALID), "--json")

    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["verdict"], answer["events"]) == (1, "invalid", 9)
    assert list(answer["checks"]) == [each.name for each in CHECKS]
    assert answer["checks"]["single-allocation"] == "not-checked"
    [violation] = answer["violations"]
    assert (violation["check"], violation["object"]) == ("legal-transitions", "demo/a")
    assert "demo/a" in violation["message"]


@pytest.mark.parametrize(
    ("histories", "status", "says"),
    [
        pytest.param([IDLE], 3, "no check found anything to judge", id="nothing checked"),
        pytest.param([""], 3, "0/history.jsonl: the file is empty", id="empty"),
        pytest.param([VALID, IDLE], 0, "valid: 14 events in 2 histories", id="an idle one beside a valid one"),
        pytest.param([VALID, "\n"], 3, "1/history.jsonl: the file is empty", id="an empty one beside a valid one"),
        pytest.param([VALID, INVALID, ""], 1, "invalid: 17 events in 3 histories", id="invalid outranks all"),
    ],
)
def test_a_run_folder_gets_the_worst_verdict_of_its_histories(save, histories, status, says):
    save("{}", "run/summary.json")
    for number, text in enumerate(histories):
        save(text, f"run/attempts/{number}/history.jsonl")

    result = check("run")

    assert result.exit_code == status
    assert says in result.stdout


def test_a_history_is_found_under_any_name_in_any_subfolder(save):
    save(VALID, "run/history.jsonl")
    save(INVALID, "run/logs/old/copy.bak")

    assert check("run").exit_code == 1


def test_what_is_plainly_no_recording_is_left_out(save, folder):
    dump = '{"type":"ERROR","gs":{"metadata":{"resourceVersion":"7"}}}\n'
    others = {
        "history.jsonl": VALID,
        "attempts/a/history.jsonl": VALID,
        "attempts/a/logs/controller.log": dump + "\0",
        "attempts/a/logs/quiet.log": "",
        "attempts/a/events.txt": f"    1.000 s  Warning Failed Pod/a: {dump}",
        "cluster-logs/node/journal": dump,
        "summary.json": json.dumps({"detail": dump}),
        "report.html": f"<!doctype html>\n{dump}",
        "README.md": "Saved with `kubectl get --watch --output-watch-events`. Look for ADDED.\n",
        "fleet.yaml": "apiVersion: agones.dev/v1\nkind: Fleet\n",
        ".DS_Store": "\0\0\0\1Bud1\0",
        ".gitkeep": "",
    }
    for name, text in others.items():
        save(text, f"run/{name}")
    (folder / "run/notes.txt").write_bytes("überfüllt".encode("latin-1"))

    result = check("run")

    assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.parametrize("name", ["servers.txt", "events.txt", "summary.json", "logs/servers.log"])
def test_a_recording_in_another_encoding_is_refused_in_a_runs_folder_too(save, folder, name):
    save(VALID, "run/history.jsonl")
    (folder / save("", f"run/{name}")).write_text(INVALID, encoding="utf-16-le")

    result = check("run")

    assert (result.exit_code, result.stdout) == (2, "")
    assert f"{name}:1: this may be a recording" in result.stderr


def test_a_history_counts_once_however_it_is_named(save, folder):
    name = save(INVALID, "run/history.jsonl")

    assert len(json.loads(check("run", name, str(folder / name), "--json").stdout)["violations"]) == 1


def test_a_cut_line_is_warned_of_apart_from_the_json_and_hides_no_violation(save):
    result = check(save(INVALID[:-5]), "--json")

    assert (result.exit_code, json.loads(result.stdout)["events"]) == (1, 8)
    [warning] = result.stderr.splitlines()
    assert warning.startswith("agonize: warning: history.jsonl:9: the history is cut off")


def test_a_history_cut_between_lines_is_warned_of_too(save):
    result = check(save(VALID.removesuffix('{"type": "end"}\n')))

    assert result.stderr.startswith("agonize: warning: history.jsonl: the history stops before its end")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        pytest.param('{\n  "format": 1\n}\n', ":1: not a history", id="a summary"),
        pytest.param(VALID.replace('"Starting"', "oops"), ":7: not an event", id="damaged"),
        pytest.param('{\n  "apiVersion": "v1"\n}\n', ":1: these are bare Kubernetes objects", id="no watch events"),
        pytest.param(VALID.replace("\n", "\r"), ":1: not a history, which is JSON Lines in UTF-8: more", id="CR"),
        pytest.param(VALID + VALID, ":9: a second history begins here", id="two joined"),
    ],
)
def test_a_file_that_is_no_history_is_bad_input(save, text, complaint):
    result = check(save(text), "--json")

    assert (result.exit_code, result.stdout) == (2, "")
    [message] = result.stderr.splitlines()
    assert message.startswith(f"agonize: history.jsonl{complaint}")
    assert message.endswith(("-o json`.", "a file of its own."))


@pytest.mark.parametrize(
    ("path", "complaint"),
    [("gone", "No such file"), (".", "holds no history.jsonl"), pytest.param("x" * 300, "too long", id="long")],
)
def test_a_path_that_leads_to_no_history_is_bad_input(path, complaint):
    result = check(path)

    [message] = result.stderr.splitlines()
    assert result.exit_code == 2
    assert complaint in message
    assert "Give a run's folder" in message
