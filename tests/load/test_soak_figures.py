"""A soak of a mock Agones whose controller leaks."""

from contextlib import closing
from itertools import count
from unittest.mock import Mock

import pytest

from agonize import Stress
from agonize.errors import Inconclusive
from agonize.history.events import FORMAT, Header
from agonize.load import stress
from agonize.record.recorder import Recorder
from agonize.scenario.workspace import Workspace
from agonize.settings import Settings

METRICS = """# HELP go_goroutines Number of goroutines.
go_goroutines {0}
go_memstats_next_gc_bytes {0}e+06
process_resident_memory_bytes 5e+07
"""


def named(name, **labels):
    return {"metadata": {"name": name, "uid": name, "resourceVersion": "1", "labels": labels}}


def soak(folder, metrics):
    with closing(Recorder(None, folder / "history.jsonl", Header(FORMAT, "test", 0), checks=())) as recorder:
        workspace, rounds = Workspace(None, Mock(), "test", recorder), []
        workspace.kube.read = lambda method, path: metrics.format(100 * len(rounds)).encode()
        recorder.changed_object("system-pod", "added", named("abc", **{"agones.dev/role": "controller"}))
        names = map(str, count())

        def churn():
            rounds.append(recorder.changed_object("gameserver", "added", named(next(names))))

        with workspace.activities:
            return Stress(workspace, Mock(), Settings(soak="1ms"), "test", folder, Mock()).soak(churn), len(rounds)


def test_growth_counts_from_the_first_round_and_leftovers_from_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(stress, "_LEFTOVER_PATIENCE", 0)

    figures, rounds = soak(tmp_path, METRICS)

    assert figures == pytest.approx(
        {
            "controller.goroutine_growth": 100 * (rounds - 1),
            "controller.heap_growth": 50 * (rounds - 1),
            "controller.memory_growth": 0,
            "leftovers": rounds,
        }
    )


def test_agones_without_metrics_is_inconclusive(tmp_path):
    with pytest.raises(Inconclusive, match="no Go metrics"):
        soak(tmp_path, "")
