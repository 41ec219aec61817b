"""kind itself: which program, which node image, and what it is told."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from agonize.cluster.commands import CommandFailed, run
from agonize.cluster.docker import HELPER_FAILED, docker, image_id
from agonize.cluster.programs import KIND, KUBERNETES_VERSION
from agonize.cluster.progress import Progress
from agonize.cluster.provider import PUBLISHED_PORT
from agonize.errors import BadInput, Unavailable
from agonize.settings import Settings

SUPPORTED = ("0.31", "0.32", "0.33")
# For amd64 and arm64, from the release of the pinned kind.
_DEFAULT_DIGEST = "sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48"
# At the usual 20 requests a second, removing the tests' namespaces would fall minutes behind.
_FASTER = {"extraArgs": {"kube-api-qps": "200", "kube-api-burst": "400"}}


def kind_on_path() -> tuple[str, str] | None:
    """Its path and its version, if it has one."""
    if program := shutil.which("kind"):
        with suppress(CommandFailed):
            if version := re.match(r"kind v(\S+)", run([program, "version"], timeout=20)):
                return program, version[1]
    return None


def is_supported(version: str) -> bool:
    return ".".join(version.split(".")[:2]) in SUPPORTED


def supported_kind_on_path() -> str | None:
    found = kind_on_path()
    return found[0] if found and is_supported(found[1]) else None


def find_kind(progress: Progress) -> str:
    return supported_kind_on_path() or str(KIND.obtain(progress) / "bin/kind")


def kind(program: str, *arguments: str | Path, timeout: float, stdin: str = "") -> str:
    env = {name: value for name, value in os.environ.items() if not name.startswith("KIND_")}
    env |= {"KIND_EXPERIMENTAL_PROVIDER": "docker", "KUBECONFIG": os.devnull}
    return run([program, "--quiet", *arguments], timeout=timeout, env=env, stdin=stdin)


def node_image(settings: Settings) -> str:
    if settings.node_image and "kubernetes" in settings.given:
        raise BadInput("A node image has its own Kubernetes. Give --node-image or --kubernetes, not both.")
    version = settings.kubernetes.removeprefix("v")
    if not re.fullmatch(r"1\.\d+\.\d+", version):
        raise BadInput(f"{version!r} is no whole version of Kubernetes. Write --kubernetes {KUBERNETES_VERSION}.")
    return settings.node_image or f"kindest/node:v{version}" + f"@{_DEFAULT_DIGEST}" * (version == KUBERNETES_VERSION)


def obtain_node_image(image: str, progress: Progress) -> None:
    """kind would try five times, and bury the reason."""
    if not image_id(image):
        try:
            with progress.step(f"Pulling {image.partition('@')[0]}"):
                docker("pull", "--quiet", "--", image, timeout=1800)
        except CommandFailed as error:
            advice = "Check the network, or give --node-image one that exists. kind's release notes list them."
            if HELPER_FAILED in error.complaint:
                advice = "Docker's credential helper failed. Renew its login, or take it out of Docker's config.json."
            cause = error.complaint.splitlines()[-1].strip()
            raise Unavailable(f"Cannot pull the node image {image}: {cause}\n{advice}") from None


def configuration(workers: int) -> str:
    patch = {"kind": "ClusterConfiguration", "controllerManager": _FASTER}
    published = {"containerPort": PUBLISHED_PORT, "listenAddress": "127.0.0.1"}
    return json.dumps(
        {
            "kind": "Cluster",
            "apiVersion": "kind.x-k8s.io/v1alpha4",
            "kubeadmConfigPatches": [json.dumps(patch)],
            "nodes": [{"role": "control-plane", "extraPortMappings": [published]}, *[{"role": "worker"}] * workers],
        }
    )
