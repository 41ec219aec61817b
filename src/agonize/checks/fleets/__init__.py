"""Guarantees about Fleets and GameServerSets."""

from agonize.checks.fleets.spared import AllocatedSpared
from agonize.checks.fleets.status import StatusConverges

CHECKS = (AllocatedSpared, StatusConverges)
