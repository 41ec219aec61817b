import errno
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from agonize.cluster import cache
from agonize.cluster.cache import cached, is_cached
from agonize.cluster.commands import CommandFailed, run
from agonize.errors import Unavailable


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


def overwrite(folder):
    file = folder / "bin/tool"
    before = file.stat()
    file.write_bytes(bytes(before.st_size))
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.touch()
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGE = {
    "emptied": lambda folder: (folder / "bin/tool").write_bytes(b""),
    "cut short": lambda folder: os.truncate(folder / "bin/tool", 3),
    "overwritten, with its size and time kept": overwrite,
    "deleted": lambda folder: shutil.rmtree(folder / "bin"),
    "no longer executable": lambda folder: (folder / "bin/tool").chmod(0o644),
    "link lost": lambda folder: (folder / "alias").unlink(),
    "inventory emptied": lambda folder: (folder / ".complete").write_bytes(b""),
    "inventory not text": lambda folder: (folder / ".complete").write_bytes(b'{"\xff": 1}'),
    "a file in its place": lambda folder: (shutil.rmtree(folder), folder.touch()),
}


def filler(content):
    def fill(folder):
        (folder / "bin").mkdir()
        (folder / "bin/tool").write_bytes(content)
        (folder / "bin/tool").chmod(0o755)
        (folder / "alias").symlink_to("bin/tool")

    return fill


@pytest.mark.parametrize("size", [10, 2**20], ids=["small", "large"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_made_again(damage, size):
    content = b"ab" * size
    DAMAGE[damage](cached("entry", filler(content)))
    assert not is_cached("entry")

    folder = cached("entry", filler(content))

    assert ((folder / "alias").read_bytes(), os.access(folder / "alias", os.X_OK)) == (content, True)
    assert is_cached("entry")


def test_a_copied_cache_is_kept_and_its_large_entries_are_read_only_once(tmp_path, monkeypatch):
    cached("entry", filler(bytes(2**21)))
    shutil.copytree(tmp_path / "agonize", tmp_path / "copy/agonize", symlinks=True, copy_function=shutil.copy)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "copy"))
    assert is_cached("entry")

    monkeypatch.delattr(cache, "_checksum")

    assert is_cached("entry")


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


def test_an_entry_that_cannot_be_made_again_is_left_as_it_was():
    folder = cached("entry", filler(b"ab"))
    (folder / ".complete").write_bytes(b"")

    def offline(folder):
        raise OSError("no network")

    with pytest.raises(Unavailable, match="no network"):
        cached("entry", offline)

    assert ((folder / "alias").read_bytes(), is_cached("entry")) == (b"ab", False)
