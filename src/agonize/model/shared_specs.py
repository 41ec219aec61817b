"""Most versions repeat a spec, a template or labels. One copy is less to keep and to free, and is compared at once."""

from collections import deque
from typing import Any

from msgspec.structs import force_setattr

from agonize.history.events import FleetSeen, GameServerSeen, GameServerSetSeen, PodSeen, Seen

_HAVE_TEMPLATES = frozenset({GameServerSeen, GameServerSetSeen, FleetSeen})
_TEMPLATES_KEPT = 8
_OF_METADATA = ("labels", "annotations", "owner_references")
_OF_A_POD = ("containers", "init_containers", "volumes", "affinity")


class SharedSpecs:
    def __init__(self) -> None:
        self._templates: deque[object] = deque(maxlen=_TEMPLATES_KEPT)

    def share(self, event: Seen, before: Seen | None) -> None:
        """It replaces a part of the event's object only by an equal one."""
        new: Any = event.object
        old: Any = before and before.object
        if old:
            _share(new.metadata, old.metadata, _OF_METADATA)
        if old and old.spec == new.spec:
            force_setattr(new, "spec", old.spec)
        elif old and type(event) is PodSeen:  # it has got its node
            _share(new.spec, old.spec, _OF_A_POD)
        elif type(event) in _HAVE_TEMPLATES:
            same = old and old.spec.template == new.spec.template
            force_setattr(new.spec, "template", old.spec.template if same else self._known(new.spec.template))

    def _known(self, template: object) -> object:
        for known in self._templates:
            if known == template:
                return known
        self._templates.appendleft(template)
        return template


def _share(new: Any, old: Any, fields: tuple[str, ...]) -> None:
    for name in fields:
        if (earlier := getattr(old, name)) == getattr(new, name):
            force_setattr(new, name, earlier)
