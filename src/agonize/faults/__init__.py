"""What the `chaos` fixture can break. The names in `__all__` are public, and `docs/chaos.md` describes them."""

from agonize.errors import Unsupported
from agonize.faults.base import Fault, NotYet
from agonize.faults.containers import CpuPressure, Kill, Pause
from agonize.faults.moments import enters, new_set
from agonize.faults.network import Delay, LoseReplies, Partition
from agonize.faults.nodes import DrainNode, KillNode, PauseNode, RestartApiServer, RestartNode
from agonize.faults.pods import Delete, Evict, ScaleToZero
from agonize.faults.quota import Quota
from agonize.faults.targets import Component, GameOf, Leader, Replica, SidecarOf

__all__ = [
    "Component", "CpuPressure", "Delay", "Delete", "DrainNode", "Evict", "Fault", "GameOf", "Kill", "KillNode",
    "Leader", "LoseReplies", "NotYet", "Partition", "Pause", "PauseNode", "Quota", "Replica", "RestartApiServer",
    "RestartNode", "ScaleToZero", "SidecarOf", "Unsupported", "enters", "new_set",
]  # fmt: skip
