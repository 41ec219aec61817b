import pytest
from saved_runs import attempt, write_history, write_run
from typer.testing import CliRunner

from agonize.cli.main import app
from agonize.errors import BadInput
from agonize.report.junit import write_junit
from agonize.report.page import write_page
from agonize.run.folder import LOG_LIST, RunFolder

ATTEMPT = "attempts/test_it-0a1b2c"


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("some text")


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def run_in(path, work=lambda: None):
    folder = RunFolder(path)
    with folder.reserved():
        folder.begin()
        work()


@pytest.fixture
def earlier(tmp_path):
    def work():
        write_history(tmp_path / "history.jsonl")
        write_junit(write_run(tmp_path, attempt(tmp_path, "test_it-0a1b2c")), tmp_path / "junit.xml")
        write_page(tmp_path)
        put(tmp_path, f"{ATTEMPT}/timeline.txt", f"{ATTEMPT}/logs/a.game.log", "cluster-logs/node/kubelet.log")

    run_in(tmp_path, work)
    return tmp_path


def test_an_earlier_run_goes_and_the_users_files_beside_it_stay(earlier):
    theirs = ["notes.txt", f"{ATTEMPT}/notes.txt", "attempts/mine/history.jsonl"]
    put(earlier, *theirs)

    run_in(earlier)

    assert sorted(contents(earlier)) == sorted(theirs)
    assert not (earlier / "cluster-logs").exists()


def test_a_run_that_cannot_start_leaves_the_earlier_one_whole(earlier):
    before = contents(earlier)

    done = CliRunner().invoke(app, ["run", "e2e/test_health.py", "--agones=no/chart", f"--out={earlier}"])

    assert (done.exit_code in (2, 3), contents(earlier)) == (True, before)


def test_nor_does_it_leave_a_new_folder(tmp_path):
    with RunFolder(tmp_path / "new").reserved():
        assert (tmp_path / "new").is_dir()

    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "name",
    [
        *("summary.json", "report.html", "junit.xml", "history.jsonl", "unfinished.json", "cluster-logs/mine.log"),
        *(f"{ATTEMPT}/logs/mine.log", f"{ATTEMPT}/history.jsonl", "attempts/other-123456/events.txt"),
    ],
)
@pytest.mark.parametrize("after_a_run", [False, True])
def test_a_folder_where_a_file_of_the_users_could_be_overwritten_is_refused(request, tmp_path, name, after_a_run):
    if after_a_run:
        request.getfixturevalue("earlier")
    put(tmp_path, name)
    before = contents(tmp_path)

    with pytest.raises(BadInput, match="is not known to be agonize's"):
        run_in(tmp_path)

    assert contents(tmp_path) == before


def test_a_link_is_not_followed(earlier, tmp_path_factory):
    (out := tmp_path_factory.mktemp("out") / "summary.json").symlink_to(earlier / "summary.json")

    with pytest.raises(BadInput, match=r"summary\.json"):
        run_in(out.parent)


def test_a_run_that_was_killed_is_replaced_too(earlier):
    for name in (LOG_LIST, "cluster-logs/node/kubelet.log"):
        (earlier / name).unlink()

    run_in(earlier)

    assert contents(earlier) == {}


def test_a_folder_that_a_live_run_uses_is_refused(earlier):
    with RunFolder(earlier).reserved(), pytest.raises(BadInput, match="Another run is using"):
        run_in(earlier)

    assert (earlier / "summary.json").exists()


def test_the_report_command_does_not_overwrite_a_page_of_the_users(earlier):
    put(earlier, "report.html")

    done = CliRunner().invoke(app, ["report", str(earlier)])

    assert (done.exit_code, (earlier / "report.html").read_text()) == (2, "some text")
