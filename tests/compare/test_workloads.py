from unittest.mock import MagicMock

import pytest

from agonize.compare.workloads import WORKLOADS

PARTS = {"scaling": 2, "rollout": 1, "allocation": 3, "burst": 1, "sessions": 1}


@pytest.mark.parametrize(("name", "parts"), PARTS.items())
def test_no_timed_part_inherits_the_api_servers_garbage(name, parts):
    attempt, steps = MagicMock(), []
    attempt.installation.capabilities = ["allocator", "grpc"]
    attempt.workspace.kube.read.side_effect = lambda *request, gc: steps.append("collect")
    for start in (attempt.stress.phase, attempt.stress.load):
        start.side_effect = lambda *arguments, **options: steps.append("measure") or MagicMock()

    next(each for each in WORKLOADS if each.name == name).play(attempt)

    assert steps == ["collect", "measure"] * parts
