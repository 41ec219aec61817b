import errno
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from agonize.cluster.commands import CommandFailed, run
from agonize.cluster.errors import Unavailable
from agonize.cluster.paths import cached


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_an_entry_is_filled_once_for_all_who_want_it():
    filled = []

    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: cached("kind/entry", filled.append), range(8)))

    assert filled == list(folders)


def test_a_full_disk_is_explained_and_what_it_left_is_not_used():
    def fill_half(folder):
        (folder / "half").touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(Unavailable, match="No space left on device\nCheck the free space"):
        cached("entry", fill_half)

    assert not (cached("entry", lambda folder: None) / "half").exists()


def test_a_cache_that_cannot_be_made_is_explained(tmp_path):
    (tmp_path / "agonize").touch()

    with pytest.raises(Unavailable, match="Set XDG_CACHE_HOME"):
        cached("entry", lambda folder: None)


def test_a_command_is_fed_and_its_output_need_not_be_text():
    script = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read() + bytes([255]))"

    assert run([sys.executable, "-c", script], timeout=60, stdin="é") == "é\ufffd"


@pytest.mark.parametrize(
    ("script", "timeout", "complaint"),
    [
        ("raise SystemExit('noise\\n' * 99 + 'the cause')", 60, "noise\n  " * 7 + "the cause"),
        ("raise SystemExit(4)", 60, "status 4"),
        ("import time; time.sleep(60)", 0.05, "no answer within 0.05 s"),
    ],
    ids=["last words", "silent", "hung"],
)
def test_a_failed_command_says_why(script, timeout, complaint):
    with pytest.raises(CommandFailed) as failure:
        run([sys.executable, "-c", script], timeout=timeout)

    assert failure.value.complaint == complaint


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(CommandFailed, match=r"absent failed: .*No such file"):
        run([tmp_path / "absent"], timeout=60)
