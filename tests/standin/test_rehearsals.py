"""`agonize rehearse`, from files to exit status, on the stand-in. This tests the harness, not Agones."""

import re

import pytest
from rig import standin_agonize, summary_of
from studio import allocation, autoscaler, buffer, core, fleet, saved

from agonize.cluster.images.assemble import python_image
from agonize.history.standin import NOT_AGONES
from agonize.report.terminal import TerminalProgress

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("cluster")]

PASSWORD = "swordfish-of-the-studio"


@pytest.fixture
def rehearse(cluster, tmp_path):
    def run(*arguments):
        status, output = standin_agonize("rehearse", *map(str, arguments), f"--out={tmp_path / 'out'}")
        summary = summary_of(tmp_path / "out")
        return status, output, {each["name"]: each["value"] for each in summary["measurements"]}

    return run


MARKED = """
def test_my_game_starts(rehearsal):
    rehearsal.fleet("fleet.yaml", ready_timeout=60)
"""


def test_no_mark_in_an_environment_value_a_secret_or_a_helm_value_is_in_any_output(cluster, tmp_path, monkeypatch):
    marks = {"env": "EnvMark-71", "secret": 'SecretMark"7\\2', "copied": "CopiedMark_73", "set": "SetMark-74"}
    code = (
        "import base64, json, os, urllib.parse as u; v = [os.environ[k] for k in ('KEY', 'PASSWORD', 'PIN')]; "
        "print(json.dumps(v), *map(u.quote, v), *(base64.b64encode(x.encode()) for x in v)); raise SystemExit(3)"
    )
    game = {
        "command": ["python", "-c", code, f"--token={marks['copied']}"],
        "env": [{"name": "KEY", "value": marks["env"]}],
        "envFrom": [{"secretRef": {"name": "keys"}}],
    }
    secret = core("Secret", "keys", stringData={"PASSWORD": marks["secret"], "TOKEN": marks["copied"], "PIN": "zq9x"})
    secret["stringData"]["DATABASE"] = "my_game"  # a part of the test's name, which must stay whole
    theirs = fleet(1, image=cluster.python_image, container=game)
    theirs["spec"]["template"]["metadata"] = {"annotations": {"token": marks["copied"]}}
    saved(tmp_path / "fleet.yaml", secret, theirs)
    (tmp_path / "test_it.py").write_text(MARKED)
    monkeypatch.chdir(tmp_path)

    status, output = standin_agonize(
        "run", "test_it.py", f"--set=studio.apiKey={marks['set']}", "--out=out", "--alluredir=out/allure", "-n1", "-l"
    )

    texts = {str(file): file.read_text() for file in (tmp_path / "out").rglob("*") if file.is_file()} | {"": output}
    assert (status, 'Its log ends: ["REDACTED", "REDACTED", "REDACTED"]' in output) == (1, True), output
    assert "--set=studio.apiKey=REDACTED" in output
    assert '"id": "test_it.py::test_my_game_starts"' in texts[str(tmp_path / "out/summary.json")]
    assert len([name for name in texts if "-attachment" in name]) > 3
    leaks = re.compile(r"Mark[\W_]+(22)?7|zq9x|RW52TWFy|U2VjcmV0|enE5eA")  # and the first three in base64
    assert [(name, found[0]) for name, text in texts.items() if (found := leaks.search(text))] == []


def test_rollout_answers_and_a_limit_sets_the_exit_status(rehearse, tmp_path):
    old, new = (saved(tmp_path / f"{number}.yaml", fleet(image=f"arena:{number}")) for number in (1, 2))
    given = old.read_bytes()

    status, output, figures = rehearse(
        "rollout",
        old,
        new,
        "--game=builtin",
        "--replicas=3",
        "--match-length=2s",
        "--max-lost=0",
        "--min-ready=3",
        "--budget=tok <= 1m",
    )

    assert status == 1
    assert (figures["rollout.lost"], figures["rollout.took"] > 0) == (0, True)
    for words in ("replicas 40 to 3", " servers in matches of 2 s", "No match was lost.", "rollout.lowest_ready is"):
        assert words in output
        assert words in (tmp_path / "out/report.html").read_text()
    assert "measured nothing that its budget tok <= 1m applies to" in output
    assert NOT_AGONES in output
    assert " rehearse rollout " in summary_of(tmp_path / "out")["tests"][0]["repeat"]
    assert old.read_bytes() == given


def test_simulated_load_with_their_autoscaler_and_their_allocation(rehearse, tmp_path):
    scaler = autoscaler(buffer(6, 6, 30), sync={"type": "FixedInterval", "fixedInterval": {"seconds": 1}})
    files = saved(tmp_path / "fleet.yaml", fleet(0), scaler, allocation(metadata={"labels": {"mode": "duel"}}))

    status, _, figures = rehearse("load", files, "--simulate", "--rate=4", "--duration=4s", "--match-length=1s")

    assert status == 0
    assert figures["load.allocated"] + figures["load.refused"] == figures["load.requests"] > 0
    assert figures["load.idle_server_hours"] > 0
    assert '"mode":"duel"' in next(tmp_path.glob("out/attempts/*/history.jsonl")).read_text()


def test_a_crash_is_explained_and_its_secret_is_in_no_file(rehearse, cluster, tmp_path):
    code = "import os; print('cannot log in with', os.environ['PASSWORD']); raise SystemExit(3)"
    game = {"command": ["python", "-c", code], "envFrom": [{"secretRef": {"name": "keys"}}]}
    secret = core("Secret", "keys", stringData={"PASSWORD": PASSWORD})
    files = saved(tmp_path / "fleet.yaml", secret, fleet(1, image=cluster.python_image, container=game))

    archive = python_image(TerminalProgress(), cluster.architecture).path

    status, output, _ = rehearse("load", files, f"--images={archive}", "--rate=1", "--match-length=1s")

    assert status == 1
    assert "exited with code 3. Its log ends: cannot log in with REDACTED" in output
    written = [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert [file for file in written if PASSWORD.encode() in file.read_bytes()] == []


def test_a_refused_manifest_is_bad_input_with_the_clusters_own_words(rehearse, tmp_path):
    files = saved(tmp_path / "fleet.yaml", fleet(1), core("ConfigMap", "maps", data={"no spaces": "x"}))

    status, output, _ = rehearse("load", files, "--game=builtin", "--rate=1", "--match-length=1s")

    assert status == 2
    assert "fleet.yaml:19: ConfigMap maps is refused: " in output
    assert "a valid config key" in output


def test_upgrade_and_rollback(rehearse):
    status, output, figures = rehearse("upgrade", "--from=standin", "--to=standin", "--rollback", "--replicas=3")

    assert status == 0
    assert figures["upgrade.lost"] == figures["rollback.lost"] == 0
    assert {"upgrade.create_outage", "rollback.allocate_outage"} <= figures.keys()
    assert output.count("Old sidecars still work") == 2


# It ends each match after two seconds, and calls Ready again once it has the next.
EAGER_GAME = """
import json, signal, socket, threading, time, urllib.request as web

def call(path, body=b"{}"):
    return json.load(web.urlopen("http://127.0.0.1:9358" + path, body))

def state():
    while True:
        try:
            return call("/gameserver", None)["status"]["state"]
        except OSError:
            time.sleep(0.1)

def play():
    state(), call("/ready")
    for length in (2, 0) * 99:
        while state() != "Allocated":
            time.sleep(0.1)
        time.sleep(length), call("/ready")
        while state() == "Allocated":
            time.sleep(0.05)

signal.signal(signal.SIGTERM, lambda *_: exit())
threading.Thread(target=play, daemon=True).start()
line = socket.socket(type=socket.SOCK_DGRAM)
line.bind(("", 7777))
while True:
    line.sendto(*line.recvfrom(99))
"""


def test_their_own_game_is_overheard_and_its_race_is_named(rehearse, cluster, tmp_path):
    game = {"command": ["python", "-c", EAGER_GAME]}
    theirs = fleet(1, image=cluster.python_image, container=game, server={"health": {"disabled": True}})
    archive = python_image(TerminalProgress(), cluster.architecture).path
    options = "--then=game", "--rate=3", "--duration=8s", "--match-length=2s", "--probe=hi", "--max-lost=0"

    status, output, figures = rehearse("load", saved(tmp_path / "fleet.yaml", theirs), f"--images={archive}", *options)

    assert (status, figures["load.lost"] > 0, figures["load.unanswered"]) == (1, True, 0), output
    assert all(words in output for words in ("because its server returned to Ready", "misused the SDK (race"))
    assert "Agones broke" not in output
    assert summary_of(tmp_path / "out")["tests"][0]["checks"]["sdk-states-asked"] == "valid"


def test_a_share_that_cannot_be_reached_is_not_answered(rehearse, tmp_path):
    piling = allocation(selectors=[{"gameServerState": "Allocated"}, {}])
    old, new = (saved(tmp_path / f"{each}.yaml", fleet(4, image=f"arena:{each}"), piling) for each in (1, 2))

    status, output, _ = rehearse("rollout", old, new, "--simulate")

    assert (status, "only one would ever be in use" in output) == (3, True), output
