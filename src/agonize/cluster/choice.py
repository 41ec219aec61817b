"""Which provider the options, and this machine, call for."""

from pathlib import Path
from typing import Any

import msgspec

from agonize.cluster.docker import engine
from agonize.cluster.embedded.host import require_capable_host
from agonize.cluster.embedded.provider import EmbeddedCluster
from agonize.cluster.errors import BadInput, Unavailable
from agonize.cluster.existing.provider import ExistingCluster
from agonize.cluster.kind.program import node_image
from agonize.cluster.kind.provider import KindCluster
from agonize.cluster.provider import Cluster, Wishes

_OWN_OPTIONS = {
    "kind": ("kubernetes", "node-image", "relay"),
    "embedded": (),
    "existing": ("context", "kubeconfig", "python-image"),
}


def provider_asked_for(wishes: Wishes) -> str | None:
    """An option of kind's asks for kind. An existing cluster must be asked for in so many words."""
    given = _given(wishes)
    provider = wishes.cluster or ("kind" if given.keys() & set(_OWN_OPTIONS["kind"]) else None)
    if provider and provider not in _OWN_OPTIONS:
        raise BadInput(f"There is no cluster provider {provider!r}. Give --cluster one of: {', '.join(_OWN_OPTIONS)}.")
    for other, options in _OWN_OPTIONS.items():
        for option in options:
            if option in given and other != provider:
                raise BadInput(f"--{option} goes only with --cluster {other}.")
    if provider == "existing" and not wishes.context:
        raise BadInput("--cluster existing needs --context NAME. The current context is never used.")
    if provider == "kind":
        node_image(wishes)
    return provider


def new_cluster(folder: Path, wishes: Wishes) -> Cluster:
    """One that is yet to start. Refuses a provider that this machine cannot run."""
    provider = provider_asked_for(wishes)
    if provider == "existing":
        return ExistingCluster(folder, wishes)
    no_engine = None
    if provider != "embedded":
        try:
            engine()
            return KindCluster(folder, wishes)
        except Unavailable as error:
            if provider:
                raise
            no_engine = error
    try:
        require_capable_host()
    except Unavailable as error:
        raise Unavailable(f"No cluster can run here.\n{no_engine}\n{error}") if no_engine else error from None
    return EmbeddedCluster(folder)


def mismatch(cluster: Cluster, wishes: Wishes) -> str | None:
    """An option that a running cluster does not answer to."""
    has = _given(cluster.wishes) | {"cluster": cluster.provider}
    differing = (
        f"--{name}" + f" {value}" * (value is not True)
        for name, value in _given(wishes).items()
        if has.get(name) != value
    )
    return next(differing, None)


def _given(wishes: Wishes) -> dict[str, Any]:
    given: dict[str, Any] = msgspec.to_builtins(wishes)
    return given
