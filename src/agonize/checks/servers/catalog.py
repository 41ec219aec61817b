"""The checks of this package, in the order of the manual."""

from agonize.checks.base import Check
from agonize.checks.servers.causes import EndsHaveCause
from agonize.checks.servers.construction import PodAsSpecified
from agonize.checks.servers.defaults import DefaultsApplied
from agonize.checks.servers.leftovers import FinalizersReleased, NoOrphanedPods
from agonize.checks.servers.lifecycle import AddressFixed, LegalTransitions
from agonize.checks.servers.losses import GameAlive, LostPodNoticed
from agonize.checks.servers.metrics import MetricsTrue
from agonize.checks.servers.one_pod import OnePodPerServer
from agonize.checks.servers.placement import PlacementReported
from agonize.checks.servers.ports import UniqueHostPorts
from agonize.checks.servers.progress import ServersAdvance
from agonize.checks.servers.ranges import PortsInRange
from agonize.checks.servers.refusals import DefaultsValid
from agonize.checks.servers.stability import ComponentsStable

CHECKS: tuple[type[Check], ...] = (
    LegalTransitions,
    ServersAdvance,
    EndsHaveCause,
    DefaultsApplied,
    DefaultsValid,
    PodAsSpecified,
    UniqueHostPorts,
    PortsInRange,
    OnePodPerServer,
    PlacementReported,
    AddressFixed,
    LostPodNoticed,
    GameAlive,
    FinalizersReleased,
    NoOrphanedPods,
    ComponentsStable,
    MetricsTrue,
)
