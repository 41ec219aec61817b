from unittest.mock import MagicMock, Mock

import pytest

from agonize import WaitFailed
from agonize.cluster.kube import ApiError
from agonize.install.namespaces import delete_agones_objects
from agonize.run import attempt
from agonize.run.requirements import Requirements


def test_autoscaler_that_refuses_to_fall_idle_does_not_stop_the_clean_up():
    kube = MagicMock()
    kube.items.return_value = [{"metadata": {"name": name}} for name in ("expired", "other")]
    kube.patch.side_effect = [ApiError(422, "end time must be after the current time"), {}]

    delete_agones_objects(kube, "test")

    deleted = [call.args[0].rpartition("/")[2] for call in kube.delete.call_args_list]
    assert (kube.patch.call_count, deleted) == (2, ["fleets", "gameserversets", "gameservers"])


def test_history_is_brought_to_its_end_when_objects_will_not_go(tmp_path, monkeypatch):
    recorder = MagicMock()
    recorder.world.servers.return_value = [MagicMock()]
    monkeypatch.setattr(attempt, "Recorder", lambda *arguments, **options: recorder)
    monkeypatch.setattr(attempt, "account_of", lambda server, world: "it keeps its finalizer")
    stuck = attempt.Attempt(Mock(out=tmp_path), Mock(), MagicMock(), "test_stuck", Requirements(), 1, (), Mock())

    with pytest.raises(WaitFailed, match="it keeps its finalizer"):
        stuck.end(failed=False, keep_failure=False)

    recorder.end.assert_called_once()
