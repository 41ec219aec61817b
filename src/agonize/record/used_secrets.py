"""Learns the values of the Secrets that a test's objects name, whoever made them, so that they can be masked."""

import base64
import re
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from agonize.cluster.kube import SECRETS, ApiError, Kube
from agonize.history.concealed import CONCEALED
from agonize.history.redact import names_in

_NAMED = re.compile(rb'(?:"secret(?:KeyRef|Ref)?":\{(?:"items":\[.*?],|[^{}])*?"name"|"secretName"):"([a-z0-9.-]+)"')
# One that is missing may yet be made, and any may be changed.
_ASK_AGAIN_AFTER = 1.0
# The type of a Secret that the harness makes up for one test. It is no reason to withhold the cluster's logs.
THROWAWAY = "agonize.dev/throwaway"
# Of such a Secret, these guard nothing. Each pair would add a hundred searches to every later event of the run.
_OWN_PAIR = ("tls.crt", "tls.key")


class UsedSecrets:
    def __init__(self, kube: Kube, namespace: str, on_finding: Callable[[], None]) -> None:
        self._kube = kube
        self._namespace = namespace
        self._on_finding = on_finding
        self._asked: dict[str, float] = {}
        self._versions: set[str] = set()

    def conceal_those_in(self, manifest: bytes) -> None:
        if b'"secret' not in manifest:
            return
        for name in set(map(bytes.decode, _NAMED.findall(manifest))):
            if name not in self._asked or time.monotonic() - self._asked[name] > _ASK_AGAIN_AFTER:
                with suppress(ApiError):
                    self._conceal(name, manifest)
                self._asked[name] = time.monotonic()

    def _conceal(self, name: str, manifest: bytes) -> None:
        secret = self._kube.get(SECRETS.path(self._namespace, name))
        if (version := secret["metadata"]["resourceVersion"]) not in self._versions:
            self._versions.add(version)
            names = f"{self._namespace} {names_in(msgspec.json.decode(manifest))}"
            is_made_up = secret.get("type") == THROWAWAY
            data = (each for key, each in (secret.get("data") or {}).items() if not (is_made_up and key in _OWN_PAIR))
            CONCEALED.add_secrets(map(base64.b64decode, data), names)
            if not is_made_up:
                self._on_finding()
