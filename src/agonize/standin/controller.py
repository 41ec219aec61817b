"""The controller. Whenever anything in a namespace changes, it looks at all that is there."""

import time

from agonize.standin import fleets, servers
from agonize.standin.api import Api, ApiError
from agonize.standin.autoscalers import Autoscalers
from agonize.standin.store import Store

# From the bottom up, so that each sees what the one before has just written.
_STEPS = {"GameServer": servers.reconcile, "GameServerSet": fleets.reconcile_set, "Fleet": fleets.reconcile_fleet}
_RETRY_SECONDS = 0.5


def start() -> None:
    store = Store(Api("controller"), ["Node", "Pod", *_STEPS, "FleetAutoscaler"])
    autoscalers = Autoscalers(store.api)
    failed_at: dict[str, float] = {}
    while True:
        due = store.changed_namespaces(timeout=_RETRY_SECONDS)
        due |= {namespace for namespace, then in failed_at.items() if time.monotonic() - then > _RETRY_SECONDS}
        for namespace in due:
            failed_at.pop(namespace, None)
            if not _reconcile(store, namespace):
                failed_at[namespace] = time.monotonic()
        autoscalers.follow(store.all("FleetAutoscaler"))


def _reconcile(store: Store, namespace: str) -> bool:
    succeeded = True
    for kind, step in _STEPS.items():
        for item in store.all(kind, namespace):
            try:
                step(store, item)
            except ApiError as error:
                print(f"{kind} {namespace}/{item['metadata']['name']}: {error}", flush=True)
                succeeded = False
    return succeeded
