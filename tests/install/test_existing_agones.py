"""Finding, and putting back, the Agones of somebody else's cluster."""

from contextlib import suppress
from types import SimpleNamespace

import pytest

from agonize.cluster.kube import DEPLOYMENTS, Home
from agonize.errors import BadInput
from agonize.install.deployed import find_controller
from agonize.install.helm import release_in
from agonize.install.installation import Installation
from agonize.scenario.game import Game


class InstalledFromYaml:
    def get(self, path):
        return {"spec": {"service": {"namespace": "shared"}}}

    def items(self, path):
        container = {"image": "registry:5000/controller:1.59.0", "env": [{"name": "SIDECAR_IMAGE", "value": "sdk"}]}
        found = {"metadata": {"labels": {"app": "agones"}}, "spec": {"template": {"spec": {"containers": [container]}}}}
        return [found] * (path == DEPLOYMENTS.path("shared"))


def test_it_is_found_in_any_namespace_and_told_from_its_neighbours():
    controller = find_controller(InstalledFromYaml())

    assert (controller.home, controller.system["version"]) == (Home("shared", "app=agones"), "1.59.0")


def test_one_that_helm_did_not_install_is_not_changed(progress):
    with pytest.raises(BadInput, match="Helm did not install"):
        release_in(InstalledFromYaml(), cluster=None, progress=progress)


@pytest.mark.parametrize(("owned", "restored"), [(False, [{}]), (True, [])])
def test_after_ctrl_c_its_gates_are_put_back_at_once(tmp_path, progress, owned, restored):
    (tmp_path / "gates-changed").touch()
    installs = []
    cluster = SimpleNamespace(owned=owned, kept=owned)
    installation = SimpleNamespace(folder=tmp_path, cluster=cluster, with_gates=lambda gates, _: installs.append(gates))

    with suppress(KeyboardInterrupt), Installation.gates_restored(installation, progress):
        raise KeyboardInterrupt

    assert installs == restored


@pytest.mark.parametrize(("owned", "address"), [(False, "inner"), (True, "public")])
def test_its_games_are_reached_inside_the_firewall(owned, address):
    status = {"addresses": [{"type": "ExternalIP", "address": "public"}, {"type": "InternalIP", "address": "inner"}]}
    server = SimpleNamespace(
        manifest={"status": status}, view=SimpleNamespace(status=SimpleNamespace(address="public"))
    )

    assert Game(SimpleNamespace(cluster=SimpleNamespace(owned=owned)), server, print)._node_address() == address
