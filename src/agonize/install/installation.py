"""A cluster with Agones ready in it, which the harness installed or found there."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock
from msgspec import Struct

from agonize.cluster import registry
from agonize.cluster.kube import ApiError, Kube
from agonize.cluster.progress import Progress
from agonize.cluster.provider import Cluster
from agonize.errors import BadInput, Unavailable
from agonize.files import save_json
from agonize.history.standin import caveat_for
from agonize.install.allocator_route import NoRoute, find_allocator
from agonize.install.build import Build, ImageGatherer, resolve_build
from agonize.install.chaos_mesh import has_chaos_mesh
from agonize.install.deployed import find_controller
from agonize.install.features import declared_capabilities, format_gates, gates_in_effect, require_supported
from agonize.install.helm import release_in
from agonize.install.namespaces import probe_namespace
from agonize.install.readiness import allocate_a_server
from agonize.install.reconcile import forget_release, install, load_images
from agonize.install.rendering import Rendering, as_rendered, running_images, version_and_gates
from agonize.settings import Settings

# Not a gate of Agones, but tests take turns with it in the same way.
REPLICATED = "replicated"
_TWO_OF_EACH = [
    f"agones.{each}.replicas=2" for each in ("controller", "extensions", "allocator", "allocator.processor")
]
_GATES_CHANGED = "gates-changed"
_REPLACED = "agones-replaced"
_NEED_AGONES = ("chart-repo", "values", "set", "gates")


class Installation(Struct, frozen=True):
    """All that a test needs to know of it, in a form that another process can be sent."""

    folder: str
    system: dict[str, str]
    capabilities: list[str]
    gates: dict[str, bool]
    images: dict[str, str]
    rendering: Rendering
    build: Settings  # the settings that say which Agones this is, inherited ones included
    kubernetes: str
    chaos_mesh: bool = False
    lacking: dict[str, str] = {}  # capabilities that the build has and this run cannot use, each with the reason
    may_disturb: bool = True

    @property
    def cluster(self) -> Cluster:
        return registry.cluster_at(Path(self.folder))

    @property
    def secrets_mark(self) -> Path:
        """It exists once the cluster has held a user's Secrets, which its own logs may quote from then on."""
        return Path(self.folder, "held-secrets")

    def with_gates(self, gates: dict[str, bool], progress: Progress) -> "Installation":
        """Reinstall this build with further gates, of which `REPLICATED` may be one."""
        real = format_gates({name: on for name, on in gates.items() if name != REPLICATED})
        values = (*self.build.set, *(_TWO_OF_EACH if gates.get(REPLICATED) else ()))
        settings = self.build.replace(gates=(*self.build.gates, real), set=values)
        Path(self.folder, _GATES_CHANGED).touch()
        return installed(self.cluster, settings, progress)

    def replaced_by(self, build: Settings, progress: Progress) -> "Installation":
        """Install that build in its place, with new Pods even if it is the same."""
        Path(self.folder, _GATES_CHANGED).touch()
        forget_release(self.cluster)
        return installed(self.cluster, build, progress)

    def prepare(self, settings: Settings, progress: Progress) -> Build:
        """Another build, with its images in the cluster."""
        build = resolve_build(settings, progress, ImageGatherer.of(self.cluster, progress))
        _require_supported(self.kubernetes, build.chart.system, settings)
        load_images(build, self.cluster, progress)
        return build

    def mark_replaced(self, first: Build | None, progress: Progress) -> None:
        """A test is about to change it, perhaps starting from another build. `put_back` undoes that."""
        for mark in (_GATES_CHANGED, _REPLACED):
            Path(self.folder, mark).touch()
        if first:
            install(first, self.cluster, progress)
        forget_release(self.cluster)

    def put_back(self, progress: Progress) -> None:
        with FileLock(Path(self.folder, f"{_REPLACED}.lock")):
            if (mark := Path(self.folder, _REPLACED)).exists():
                installed(self.cluster, self.build, progress)
                mark.unlink()

    @contextmanager
    def gates_restored(self, progress: Progress) -> Iterator[None]:
        """Whoever uses the cluster next expects the gates that it was given, not those of the last test."""
        changed, cluster, interrupted = Path(self.folder, _GATES_CHANGED), self.cluster, True
        try:
            yield
            interrupted = False
        finally:
            # After Ctrl-C a kept cluster can wait for the next run. Somebody else's cannot.
            if changed.exists() and (not cluster.owned or (cluster.kept and not interrupted)):
                self.with_gates({}, progress)
                changed.unlink()

    def keep(self) -> None:
        """Let the cluster outlive this process. Later runs inherit its build, unless it was kept before."""
        if not self.cluster.kept:
            self.remember_build()
        self.cluster.keep()

    def remember_build(self) -> None:
        save_json(self.cluster.folder / "settings.json", self.build)


@contextmanager
def api_errors_explained() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status in (401, 403):
            raise Unavailable(f"The cluster refused: {error}\nCheck the login and its permissions.") from None
        raise Unavailable(f"The cluster's API server failed: {error}\n`agonize down` starts afresh.") from None


def installed(
    cluster: Cluster, settings: Settings, progress: Progress, start: Callable[[], None] = lambda: None
) -> Installation:
    """`start` is called as late as can be, so that a mistake in the options costs no cluster."""
    if cluster.owned:
        build = resolve_build(settings, progress, ImageGatherer.of(cluster, progress))
    else:
        with _started(cluster, start) as kube:
            build = resolve_build(settings, progress, None, release_in(kube, cluster, progress))
    system, rendering = build.chart.system, build.rendering
    _require_supported(cluster.settings.given.get("kubernetes", ""), system, settings)
    with _started(cluster, start) as kube:
        kubernetes = _require_supported(_version_of(kube), system, settings)
        install(build, cluster, progress)
        images = {name: digest for archive in build.archives for name, digest in archive.images.items()}
        images = images or running_images(kube, rendering)
        mesh = bool(build.chaos_mesh) if cluster.owned else has_chaos_mesh(kube)
    folder, capabilities = str(cluster.folder), build.chart.capabilities
    return Installation(folder, system, capabilities, build.gates, images, rendering, settings, kubernetes, mesh)


def as_found(cluster: Cluster, settings: Settings, progress: Progress, start: Callable[[], None]) -> Installation:
    for name in settings.only(*_NEED_AGONES).given:
        raise BadInput(f"--{name} would change the cluster's Agones. Give --agones too, or leave it out.")
    with _started(cluster, start) as kube, progress.step("Trying the cluster's Agones"):
        controller = find_controller(kube)
        if controller is None:
            raise Unavailable(
                f"The cluster of the context {cluster.settings.context} has no Agones. "
                "Install it, or give --agones to have that done."
            )
        rendering = as_rendered(kube, controller)
        with probe_namespace(kube, cluster, rendering) as namespace:
            allocate_a_server(kube, namespace)
            version, gates = version_and_gates(kube, namespace)
        lacking = {"gate-switching": "and the cluster's Agones is changed only if --agones is given"}
        try:
            find_allocator(kube, "rest", rendering)
        except (NoRoute, ApiError) as error:
            lacking["allocator"] = f"which cannot be reached: {error}"
        system = controller.system | ({"version": version} if version else {})
        kubernetes = _require_supported(_version_of(kube), system, settings)
        images, mesh = running_images(kube, rendering), has_chaos_mesh(kube)
    if caveat := caveat_for(system):
        progress.note(caveat)
    folder, gates = str(cluster.folder), gates_in_effect(gates, system["version"])
    capabilities = declared_capabilities(controller.metadata.get("annotations", {}))
    return Installation(folder, system, capabilities, gates, images, rendering, settings, kubernetes, mesh, lacking)


@contextmanager
def _started(cluster: Cluster, start: Callable[[], None]) -> Iterator[Kube]:
    with api_errors_explained():
        start()
        with closing(Kube(cluster.kubeconfig)) as kube:
            yield kube


def _version_of(kube: Kube) -> str:
    return str(kube.get("/version")["gitVersion"]).removeprefix("v")


def _require_supported(kubernetes: str, system: dict[str, str], settings: Settings) -> str:
    if not settings.any_kubernetes:
        require_supported(kubernetes, system)
    return kubernetes
