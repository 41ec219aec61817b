"""Guarantees about one GameServer and its Pod, and about Agones's own Pods."""

from agonize.checks.servers.lifecycle import LegalTransitions
from agonize.checks.servers.ports import UniqueHostPorts

CHECKS = (LegalTransitions, UniqueHostPorts)
