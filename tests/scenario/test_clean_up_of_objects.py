from unittest.mock import Mock

from agonize.agones.namespaces import delete_agones_objects
from agonize.cluster.kube import ApiError


def test_autoscaler_that_refuses_to_fall_idle_does_not_stop_the_clean_up():
    kube = Mock()
    kube.items.return_value = [{"metadata": {"name": name}} for name in ("expired", "other")]
    kube.patch.side_effect = [ApiError(422, "end time must be after the current time"), {}]

    delete_agones_objects(kube, "test")

    deleted = [call.args[0].rpartition("/")[2] for call in kube.delete.call_args_list]
    assert (kube.patch.call_count, deleted) == (2, ["fleets", "gameserversets", "gameservers"])
