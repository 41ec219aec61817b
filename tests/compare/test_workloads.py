from unittest.mock import MagicMock

import pytest

from agonize.compare.workloads import WORKLOADS


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda each: each.name)
def test_no_timed_part_inherits_the_api_servers_garbage(workload):
    attempt, steps = MagicMock(), []
    attempt.installation.capabilities = ["allocator", "grpc"]
    attempt.workspace.kube.read.side_effect = lambda *request, gc: steps.append("collect")
    for start in (attempt.stress.phase, attempt.stress.load):
        start.side_effect = lambda *arguments, **options: steps.append("measure") or MagicMock()

    workload.play(attempt)

    parts = {name.partition(".")[0] for name in workload.figure_names}
    assert steps == ["collect", "measure"] * len(parts)
