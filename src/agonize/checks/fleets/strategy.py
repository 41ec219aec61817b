"""The limits that a Fleet sets on its rollouts."""

from agonize.history.objects import Fleet


def rolls(fleet: Fleet) -> bool:
    return bool(fleet.spec.strategy.get("type") != "Recreate")


def max_surge(fleet: Fleet) -> int:
    return -(-_hundredths(fleet, "maxSurge") // 100)


def max_unavailable(fleet: Fleet) -> int:
    """At its largest: Agones takes a percentage of the Ready servers only."""
    return max(1, _hundredths(fleet, "maxUnavailable") // 100)


def _hundredths(fleet: Fleet, limit: str) -> int:
    match (fleet.spec.strategy.get("rollingUpdate") or {}).get(limit):
        case int(servers):
            return servers * 100
        case str(percent) if percent.removesuffix("%").isdecimal():
            return int(percent.removesuffix("%")) * fleet.spec.replicas
    return 25 * fleet.spec.replicas
