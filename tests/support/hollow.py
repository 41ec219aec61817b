"""Lets the harness run on `hollow-chart`, which allocates nothing. A pytest plugin, or a script for `agonize`."""

from agonize.cli.main import main
from agonize.install import readiness

readiness.allocate_a_server = lambda kube, namespace: None

if __name__ == "__main__":
    main()
