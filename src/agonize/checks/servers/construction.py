"""A GameServer's Pod is made as its spec asks."""

from collections.abc import Iterator

from agonize.checks.base import Check
from agonize.checks.servers import blueprint
from agonize.checks.servers.blueprint import GRPC_VARIABLE, HTTP_VARIABLE
from agonize.checks.servers.differences import REDACTED, Comparison, in_words
from agonize.history.events import Event, GameServerSeen, PodSeen
from agonize.history.objects import SIDECAR_CONTAINER, GameServer, Pod
from agonize.history.pod_spec import Container
from agonize.history.releases import minor_release
from agonize.model.pairs import WATCHES, Pairs
from agonize.model.pods import NOT_FROM_AGONES, VERSION_ANNOTATION, has_native_sidecar, release_of


class PodAsSpecified(Check):
    name = "pod-as-specified"
    promise = (
        "A GameServer's Pod is its template, with the sidecar, ports, probes, variables, service account, host name, "
        "eviction marks and affinity that its spec calls for."
    )
    observes = WATCHES
    consults = (Pairs,)

    def __init__(self) -> None:
        # A history has a mask in place of each variable's value. Equal values have equal masks, and others do not.
        self._masks: dict[str, str] = {}
        self._values: dict[str, str] = {}

    def observe(self, event: Event) -> None:
        pair = self.view[Pairs].latest
        if pair is None or not (event is pair.first_pod or event is pair.entered) or pair.first_pod is None:
            return
        if event is pair.entered and isinstance(event, GameServerSeen):
            before = self.view.before(event)
            if before is None or before.object.status.state != "Creating" or event.object.status.state == "Creating":
                return
        elif pair.server is None or pair.server.object.status.state in ("PortAllocation", "Creating"):
            return  # its watch is behind
        if pair.blueprint is None or pair.sent_back or pair.first_pod.change != "added":
            self.not_judged("the history does not show the Pod being made")
        else:
            self._judge(pair.blueprint, pair.first_pod)

    def _judge(self, source: GameServerSeen, made: PodSeen) -> None:
        server, pod = source.object, made.object
        if (release := release_of(pod) or release_of(server)) is None:
            self.not_judged(NOT_FROM_AGONES)
        elif _has_another_author(server, pod):
            self.not_judged("another admission webhook has changed the Pod")
        else:
            self.judged()
            found = (*blueprint.comparisons(server, pod, release), *self._more(server, pod, release))
            if flaws := in_words(found):
                self.violated(pod.ref, f"In Pod {pod.ref}, {flaws}.", source, made)

    def _more(self, server: GameServer, pod: Pod, release: tuple[int, int]) -> Iterator[Comparison]:
        """What depends on the rest of the history."""
        yield f"the presence of the annotation {VERSION_ANNOTATION}", release_of(pod) is not None, True
        header, sdk = self.coverage.header, server.spec.sdk_server
        # An upgrade or a restart may have changed the gate since the header was written.
        same_agones = release == minor_release(header.system.get("version", "")) and not any(self.faults)
        if "SidecarContainers" in header.gates and same_agones and not header.observed:
            native = header.gates["SidecarContainers"]
            yield "the sidecar's being an init container", has_native_sidecar(pod), native
        told = pod.spec.init_containers if release >= blueprint.INIT_CONTAINERS_GET_VARIABLES else []
        for container in pod.spec.init_containers + pod.spec.containers:
            if container.name == SIDECAR_CONTAINER:
                yield self._variable(container, "LOG_LEVEL", sdk.log_level)
            elif sdk.grpc_port and sdk.http_port and (container in told or container in pod.spec.containers):
                yield self._variable(container, GRPC_VARIABLE, str(sdk.grpc_port))
                yield self._variable(container, HTTP_VARIABLE, str(sdk.http_port))

    def _variable(self, container: Container, name: str, wanted: str) -> Comparison:
        field, values = f"{container.name}'s {name}", [each.value for each in container.env if each.name == name]
        if len(values) != 1:
            return field, f"set {len(values)} times", wanted
        [mask] = values
        if not mask.startswith(REDACTED):
            return field, mask, wanted
        if mask in self._values:
            return field, self._values[mask], wanted
        if wanted in self._masks:
            return field, "another value", wanted
        self._masks[wanted], self._values[mask] = mask, wanted
        return field, wanted, wanted


def _has_another_author(server: GameServer, pod: Pod) -> bool:
    """A service mesh adds containers and rewrites probes. GKE Autopilot chooses the host ports."""
    asked = server.spec.template.spec
    known = {SIDECAR_CONTAINER, *(each.name for each in asked.init_containers + asked.containers)}
    return any(each.name not in known for each in pod.spec.init_containers + pod.spec.containers) or any(
        key.startswith("autopilot.gke.io/") for key in pod.metadata.annotations
    )
