"""The Kubernetes client's settings from a kubeconfig, with what that library leaves out."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.request import getproxies

from agonize.errors import Unavailable

_REFRESH_EVERY = 10.0


def client_settings(kubeconfig: Path) -> Any:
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
