"""Which provider the options, and this machine, call for."""

from pathlib import Path

from agonize.cluster.docker import engine
from agonize.cluster.embedded.host import require_capable_host
from agonize.cluster.embedded.provider import EmbeddedCluster
from agonize.cluster.existing.provider import ExistingCluster
from agonize.cluster.kind.program import node_image
from agonize.cluster.kind.provider import KindCluster
from agonize.cluster.provider import Cluster
from agonize.errors import BadInput, Unavailable
from agonize.settings import OPTIONS, Settings, names_in

_PROVIDERS = ("kind", "embedded", "existing")


def provider_asked_for(settings: Settings) -> str | None:
    """An option of kind's asks for kind. An existing cluster must be asked for in so many words."""
    own = settings.only(*names_in("kind", "existing")).given
    provider = settings.cluster or ("kind" if own.keys() & set(names_in("kind")) else None)
    if provider and provider not in _PROVIDERS:
        raise BadInput(f"There is no cluster provider {provider!r}. Give --cluster one of: {', '.join(_PROVIDERS)}.")
    for name in own:
        if (group := OPTIONS[name].option.group) != provider:
            raise BadInput(f"--{name} goes only with --cluster {group}.")
    if provider == "existing" and not settings.context:
        raise BadInput("--cluster existing needs --context NAME. The current context is never used.")
    if provider == "kind":
        node_image(settings)
    return provider


def new_cluster(folder: Path, settings: Settings) -> Cluster:
    """One that is yet to start. Refuses a provider that this machine cannot run."""
    provider = provider_asked_for(settings)
    if provider == "existing":
        return ExistingCluster(folder, _choosing(settings))
    no_engine = None
    if provider != "embedded":
        try:
            engine()
            return KindCluster(folder, _choosing(settings))
        except Unavailable as error:
            if provider:
                raise
            no_engine = error
    try:
        require_capable_host()
    except Unavailable as error:
        raise Unavailable(f"No cluster can run here.\n{no_engine}\n{error}") if no_engine else error from None
    return EmbeddedCluster(folder)


def mismatch(cluster: Cluster, settings: Settings) -> str | None:
    """An option that a running cluster does not answer to."""
    has = cluster.settings.replace(cluster=cluster.provider).given
    differing = (name for name, value in _choosing(settings).given.items() if has.get(name) != value)
    return next(
        (f"--{name}" + f" {settings.given[name]}" * (settings.given[name] is not True) for name in differing), None
    )


def _choosing(settings: Settings) -> Settings:
    return settings.only("cluster", *names_in("kind", "existing"))
