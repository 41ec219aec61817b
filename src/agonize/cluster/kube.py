"""The Kubernetes API as plain dicts. Nothing is sent twice, except a read that was told to come back later."""

import select
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.request import getproxies

import msgspec
import urllib3

from agonize.errors import Unavailable

_REFRESH_EVERY = 10.0
if TYPE_CHECKING:
    from websocket import WebSocket

Json = dict[str, Any]

# Also the field manager that the API server records for the harness's writes.
USER_AGENT = "agonize"
REQUEST_TIMEOUT = 30.0
# The answer of an API server that is overloaded, or is filling its cache of a kind after a restart or a CRD's change.
TRY_LATER = 429
TRY_LATER_LIMIT = 60.0
SHORTEST_RETRY_PAUSE = 1.0
SYSTEM_NAMESPACE = "agones-system"


def client_settings(kubeconfig: Path) -> Any:
    """The client's settings from a kubeconfig, with what that library leaves out."""
    from kubernetes import client, config  # takes a third of a second

    direct = ",".join(filter(None, ["127.0.0.1", getproxies().get("no")]))
    settings = client.Configuration(retries=False, no_proxy=direct)
    try:
        # Keys are written out as files. Beside the kubeconfig they go with it, even after a kill.
        config.load_kube_config(
            str(kubeconfig), client_configuration=settings, persist_config=False, temp_file_path=str(kubeconfig.parent)
        )
    except config.ConfigException as error:
        raise Unavailable(f"Cannot use the cluster's kubeconfig: {error}") from None
    settings.connection_pool_maxsize = 64
    if settings.refresh_api_key_hook:
        settings.refresh_api_key_hook = _seldom(settings.refresh_api_key_hook)
    return settings


def _seldom(refresh: Callable[[Any], None]) -> Callable[[Any], None]:
    """In a token's last five minutes, the library would run the credential plugin for every request."""
    lock, last = threading.Lock(), time.monotonic()

    def hook(settings: Any) -> None:
        nonlocal last
        with lock:
            if time.monotonic() - last > _REFRESH_EVERY:
                refresh(settings)
                settings.refresh_api_key_hook, last = hook, time.monotonic()  # it has put itself back

    return hook


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str

    def path(self, namespace: str = "", *rest: str) -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        scope = ("namespaces", namespace) if namespace else ()
        return "/".join((root, self.api_version, *scope, self.plural, *filter(None, rest)))

    def manifest(self, **fields: Any) -> Json:
        return {"apiVersion": self.api_version, "kind": self.kind, **fields}


CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps")
EVENTS = Resource("v1", "Event", "events")
NAMESPACES = Resource("v1", "Namespace", "namespaces")
NODES = Resource("v1", "Node", "nodes")
PODS = Resource("v1", "Pod", "pods")
RESOURCE_QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas")
SERVICES = Resource("v1", "Service", "services")
SECRETS = Resource("v1", "Secret", "secrets")
SERVICE_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")
DEPLOYMENTS = Resource("apps/v1", "Deployment", "deployments")
REPLICA_SETS = Resource("apps/v1", "ReplicaSet", "replicasets")
DISRUPTION_BUDGETS = Resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
ROLES = Resource("rbac.authorization.k8s.io/v1", "Role", "roles")
ROLE_BINDINGS = Resource("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings")


class ApiError(Exception):
    """The API server refused a request or, if `status` is 0, gave no answer."""

    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(f"{status}: {message}" if status else f"no answer: {message}")
        self.status = status
        self.message = message
        self.retry_after = retry_after

    @property
    def refused(self) -> bool:
        """Whether it is certain that nothing was stored."""
        return 400 <= self.status < 500


@contextmanager
def unless_missing() -> Iterator[None]:
    """Leave the block quietly if the API server answers 404."""
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise


class Stream:
    """A response that goes on, line by line. Another thread may `interrupt` it."""

    def __init__(self, response: urllib3.HTTPResponse) -> None:
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from self._response
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(0, str(error)) from None
        finally:
            self._response.close()

    @property
    def drained(self) -> bool:
        """Whether nothing waits in the socket. A line or two may still be in a buffer."""
        poll = select.poll()
        with suppress(OSError, ValueError, AttributeError):  # it has ended
            poll.register(self._response.fileno(), select.POLLIN)
            return not poll.poll(0)
        return False

    def interrupt(self) -> None:
        # Each of these only means that the stream has ended already.
        with suppress(OSError, ValueError, RuntimeError):
            self._response.shutdown()


class Kube:
    """A thread-safe client for the cluster in one kubeconfig. It never reads the user's own."""

    def __init__(self, kubeconfig: Path) -> None:
        from kubernetes import client

        self._client = client.ApiClient(client_settings(kubeconfig))
        self._client.user_agent = USER_AGENT
        self._failures = (urllib3.exceptions.HTTPError, client.ApiException)
        self._closed = threading.Event()

    def get(self, path: str, **query: object) -> Json:
        return self.request("GET", path, None, **query)

    def items(self, path: str, **query: object) -> list[Json]:
        items: list[Json] = self.get(path, **query)["items"]
        return items

    def create(self, path: str, manifest: Json, **query: object) -> Json:
        return self.request("POST", path, manifest, **query)

    def patch(self, path: str, merge_patch: Json) -> Json:
        return self.request("PATCH", path, merge_patch)

    def delete(self, path: str, **query: object) -> Json:
        """Delete an object, or a whole collection. What is gone already is no error."""
        with unless_missing():
            if "labelSelector" in query:
                # The server selects from its cache, which may not be ready. A read can wait for that.
                self.read("GET", path, labelSelector=query["labelSelector"], limit=1)
            return self.request("DELETE", path, None, **query)
        return {}

    def request(self, method: str, path: str, body: Json | None = None, **query: object) -> Json:
        return msgspec.json.decode(self.read(method, path, body, **query), type=Json)

    def read(self, method: str, path: str, body: Json | None = None, **query: object) -> bytes:
        return self._body(self._send(method, path, body, query, REQUEST_TIMEOUT))

    def stream(self, path: str, silence_limit: float | None, **query: object) -> Stream:
        return Stream(self._send("GET", path, None, query, silence_limit))

    def websocket(self, path: str, **query: object) -> "WebSocket":
        import websocket
        from kubernetes.stream import ws_client

        websocket.setdefaulttimeout(REQUEST_TIMEOUT)  # the client has no way to pass one on
        _, url, headers, *_ = self._client.param_serialize(
            "GET", path, query_params=list(query.items()), auth_settings=["BearerToken"]
        )
        headers = {name.lower(): value for name, value in headers.items()}
        headers["sec-websocket-protocol"] = ws_client.V4_CHANNEL_PROTOCOL
        tunnel: WebSocket = ws_client.create_websocket(
            self._client.configuration, ws_client.get_websocket_url(url), headers
        )
        return tunnel

    def close(self) -> None:
        self._closed.set()
        self._client.rest_client.close()

    def _send(
        self, method: str, path: str, body: Json | None, query: dict[str, object], timeout: float | None
    ) -> urllib3.HTTPResponse:
        deadline = time.monotonic() + TRY_LATER_LIMIT
        while True:
            try:
                return self._send_once(method, path, body, query, timeout)
            except ApiError as error:
                pause = max(error.retry_after, SHORTEST_RETRY_PAUSE)
                may_retry = method == "GET" and error.status == TRY_LATER and time.monotonic() + pause <= deadline
                if not may_retry or self._closed.wait(pause):
                    raise

    def _send_once(
        self, method: str, path: str, body: Json | None, query: dict[str, object], timeout: float | None
    ) -> urllib3.HTTPResponse:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request = self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            reply = self._client.call_api(*request, _request_timeout=(REQUEST_TIMEOUT, timeout))
        except self._failures as error:
            raise ApiError(0, str(error)) from None
        response: urllib3.HTTPResponse = reply.response
        if response.status >= 300:
            raise ApiError(response.status, complaint_in(self._body(response)), _retry_after(response))
        return response

    def _body(self, response: urllib3.HTTPResponse) -> bytes:
        try:
            return response.data
        except self._failures as error:
            raise ApiError(0, str(error)) from None


def _retry_after(response: urllib3.HTTPResponse) -> float:
    try:
        return urllib3.Retry().get_retry_after(response) or 0
    except urllib3.exceptions.InvalidHeader:
        return 0


def complaint_in(body: bytes) -> str:
    try:
        return str(msgspec.json.decode(body, type=Json)["message"])
    except (msgspec.DecodeError, KeyError):
        return body.decode(errors="replace").strip()


class Home(NamedTuple):
    """Where Agones's own Pods are. In somebody else's cluster they may share a namespace."""

    namespace: str = SYSTEM_NAMESPACE
    selector: str = ""


GAME_SERVERS = Resource("agones.dev/v1", "GameServer", "gameservers")
GAME_SERVER_SETS = Resource("agones.dev/v1", "GameServerSet", "gameserversets")
FLEETS = Resource("agones.dev/v1", "Fleet", "fleets")
FLEET_AUTOSCALERS = Resource("autoscaling.agones.dev/v1", "FleetAutoscaler", "fleetautoscalers")
ALLOCATIONS = Resource("allocation.agones.dev/v1", "GameServerAllocation", "gameserverallocations")
ALLOCATION_POLICIES = Resource(
    "multicluster.agones.dev/v1", "GameServerAllocationPolicy", "gameserverallocationpolicies"
)
