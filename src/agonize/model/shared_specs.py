"""Most versions repeat a spec or a template. One copy of it is less to keep and to free, and is compared at once."""

from collections import deque
from typing import Any

from msgspec.structs import force_setattr

from agonize.history.events import FleetSeen, GameServerSeen, GameServerSetSeen, Seen

_HAVE_TEMPLATES = frozenset({GameServerSeen, GameServerSetSeen, FleetSeen})
_TEMPLATES_KEPT = 8


class SharedSpecs:
    def __init__(self) -> None:
        self._templates: deque[object] = deque(maxlen=_TEMPLATES_KEPT)

    def share(self, event: Seen, before: Seen | None) -> None:
        """It replaces a part of the event's object only by an equal one."""
        new: Any = event.object
        old: Any = before and before.object
        if old and old.spec == new.spec:
            force_setattr(new, "spec", old.spec)
        elif type(event) in _HAVE_TEMPLATES:
            same = old and old.spec.template == new.spec.template
            force_setattr(new.spec, "template", old.spec.template if same else self._known(new.spec.template))

    def _known(self, template: object) -> object:
        for known in self._templates:
            if known == template:
                return known
        self._templates.appendleft(template)
        return template
