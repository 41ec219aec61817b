"""The tests' own way to tell what a cluster left behind."""

import subprocess

import pytest
from rig import Footprint

pytestmark = pytest.mark.cluster  # starts none, but has the same need of root

UNSHARE = ("unshare", "--mount", "--net")


@pytest.fixture
def start():
    started = []

    def start(*wrapper):
        started.append(subprocess.Popen([*wrapper, "sh", "-c", "echo; exec sleep 120"], stdout=subprocess.PIPE))
        started[-1].stdout.readline()
        return started[-1]

    yield start
    for process in started:
        end(process)


def end(process):
    with process:
        process.kill()


def test_namespace_remains_until_its_last_process_ends(start, tmp_path):
    first = start(*UNSHARE)
    footprint = Footprint(tmp_path / "gone", [], {first.pid: "first"})
    later = start("nsenter", f"--target={first.pid}", "--net")
    assert "first" in footprint.remains()

    end(first)
    assert [left.partition(":")[0] for left in footprint.remains()] == ["net"]

    end(later)
    assert footprint.remains() == []


def test_namespaces_that_others_make_afterwards_are_not_taken_for_its_own(start, tmp_path):
    first = start(*UNSHARE)
    footprint = Footprint(tmp_path / "gone", [], {first.pid: "first"})
    end(first)

    for _ in range(20):
        start(*UNSHARE)

    assert footprint.remains() == []
