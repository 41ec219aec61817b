from pathlib import Path

import pytest
import yaml
from rig import PROGRESS, run

from agonize.cluster.programs import KUBERNETES_VERSION, Bundle
from agonize.install.features import gates_in_effect, parse_gates, require_supported
from agonize.settings import Settings

ACTIONLINT = Bundle("actionlint", ("actionlint==1.7.12",))


@pytest.mark.compiles
def test_actionlint_accepts_the_workflows():
    workflows = sorted(Path(__file__).parents[2].glob(".github/workflows/*.yml"))

    done = run(ACTIONLINT.obtain(PROGRESS) / "bin/actionlint", *workflows)

    assert (done.returncode, [each.stem for each in workflows]) == (0, ["nightly", "test"])


def test_each_nightly_job_asks_for_what_its_release_can_do():
    workflow = yaml.safe_load((Path(__file__).parents[2] / ".github/workflows/nightly.yml").read_bytes())
    matrix = workflow["jobs"]["nightly"]["strategy"]["matrix"]
    jobs = [{"agones": agones, "gates": gates} for agones in matrix["agones"] for gates in matrix["gates"]]
    # As GitHub does it: each entry adds to the jobs that it matches, over what earlier entries added.
    for entry in matrix["include"]:
        for job in jobs:
            if all(entry.get(key, job[key]) == job[key] for key in ("agones", "gates")):
                job.update(entry)

    assert Settings.agones in matrix["agones"]
    for job in jobs:
        require_supported(KUBERNETES_VERSION, {"version": job["agones"]})
        gates = parse_gates(job.get("feature-gates", ""), known={})
        assert gates_in_effect(gates, job["agones"]) == gates
        assert bool(gates) == (job["gates"] != "default")
