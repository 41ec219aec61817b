"""A leader that was silenced goes on for up to ten seconds after it is back, and only then exits."""

from agonize.faults.base import NotYet
from agonize.faults.health import lease_of
from agonize.faults.site import Site
from agonize.faults.targets import LED, Container, Leader


class Reigns:
    """Those of some containers that lead now. Their exit belongs to the fault, and not to the next test."""

    def __init__(self, site: Site, containers: list[Container]) -> None:
        self._site = site
        lives = {each.status.container_id for each in containers}
        self._reigns = [
            (leader, leader.status.container_id, holder)
            for role in {each.role for each in containers} & set(LED)
            if (holder := self._holder(role))
            for leader in Leader(role).find(site)
            if leader.status.container_id in lives
        ]

    def require_kept_or_ended(self) -> None:
        for leader, life, holder in self._reigns:
            if leader.running and leader.status.container_id == life and self._holder(leader.role) != holder:
                raise NotYet(f"{leader} has lost its lease, and has yet to notice")

    def _holder(self, role: str) -> str | None:
        lease = lease_of(self._site.kube, Leader(role).deployment(self._site))
        return lease.holder if lease else None
