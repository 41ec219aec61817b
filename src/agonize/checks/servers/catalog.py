"""The checks of this package, in the order of the manual."""

from agonize.checks.base import Check
from agonize.checks.servers.leftovers import FinalizersReleased, NoOrphanedPods
from agonize.checks.servers.lifecycle import AddressFixed, LegalTransitions
from agonize.checks.servers.losses import GameAlive, LostPodNoticed
from agonize.checks.servers.one_pod import OnePodPerServer
from agonize.checks.servers.ports import PortsInRange, UniqueHostPorts
from agonize.checks.servers.stability import ComponentsStable

CHECKS: tuple[type[Check], ...] = (
    LegalTransitions,
    UniqueHostPorts,
    PortsInRange,
    OnePodPerServer,
    AddressFixed,
    LostPodNoticed,
    GameAlive,
    FinalizersReleased,
    NoOrphanedPods,
    ComponentsStable,
)
