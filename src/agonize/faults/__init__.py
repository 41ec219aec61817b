"""What the `chaos` fixture can break. Each module's `__all__` is public, and `docs/guide/chaos.md` describes it."""

# ruff: noqa: F403
from typing import TYPE_CHECKING

from agonize.faults.base import *
from agonize.faults.containers import *
from agonize.faults.drain import *
from agonize.faults.network import *
from agonize.faults.node_loss import *
from agonize.faults.nodes import *
from agonize.faults.pods import *
from agonize.faults.targets import *

if not TYPE_CHECKING:  # a type checker follows the imports, and would take this for an empty list
    __all__ = [name for name, value in vars().items() if callable(value)]
