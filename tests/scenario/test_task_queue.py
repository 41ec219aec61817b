import time
from contextlib import closing

import pytest

from agonize.history.events import FORMAT, Header
from agonize.record.recorder import Recorder, RecordingFailed
from agonize.scenario.background import TaskQueue


@pytest.fixture
def recorder(tmp_path):
    with closing(Recorder(None, tmp_path / "history.jsonl", Header(FORMAT, "test", 0), checks=())) as recorder:
        yield recorder


def test_every_task_runs_after_the_delay_and_the_last_wakes_a_wait(recorder):
    began, ran = time.monotonic(), []
    with closing(TaskQueue(recorder, "tasks", delay=0.05)) as tasks:
        for _ in range(30):
            tasks.add(lambda: ran.append(time.monotonic()))

        assert recorder.wait_for(lambda: not tasks.unfinished, timeout=600)

    assert len(ran) == 30
    assert min(ran) >= began + 0.05


def test_closing_drops_what_has_not_begun(recorder):
    ran = []
    with closing(TaskQueue(recorder, "tasks", delay=600)) as tasks:
        for _ in range(30):
            tasks.add(lambda: ran.append(True))

    assert ran == []


def test_task_that_raises_fails_the_recording(recorder):
    with closing(TaskQueue(recorder, "tasks")) as tasks:
        tasks.add(lambda: 1 / 0)

        with pytest.raises(RecordingFailed, match="tasks died: ZeroDivisionError"):
            recorder.wait_for(lambda: False, timeout=600)
