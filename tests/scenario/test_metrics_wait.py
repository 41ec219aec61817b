from unittest.mock import MagicMock

import pytest

from agonize.record.recorder import RecordingFailed
from agonize.scenario import metrics


def test_the_wait_for_metrics_ends_with_the_recording_although_no_pod_is_up_to_read(monkeypatch):
    monkeypatch.setattr(metrics, "_READ_EVERY", 0)
    monkeypatch.setattr(metrics, "_SETTLE_LIMIT", 1)
    monkeypatch.setattr(metrics.Metrics, "_wrong", lambda self: {"controller": ["a figure"]})
    workspace = MagicMock(read=lambda look: look())
    workspace.recorder.raise_if_failed.side_effect = RecordingFailed("The recording has ended")

    with pytest.raises(RecordingFailed):
        metrics.Metrics(workspace).settled()
