"""Why a Pod is not running, in a few words."""

from agonize.history.objects import ContainerStatus, Pod

_HOPELESS = ("InvalidImageName", "ErrImageNeverPull", "ImagePullBackOff")


def pod_trouble(pod: Pod) -> str:
    parts = [pod.status.phase or "Pending"]
    parts += [c.message for c in pod.status.conditions if c.type == "PodScheduled" and c.status == "False"]
    parts += filter(None, map(_container_trouble, pod.container_statuses))
    return ", ".join(parts)


def hopeless(pod: Pod) -> str | None:
    """Why the Pod will not start, however long one waits."""
    for status in pod.container_statuses:
        if status.state.waiting and status.state.waiting.reason in _HOPELESS:
            return _container_trouble(status)
    return None


def _container_trouble(status: ContainerStatus) -> str | None:
    parts = []
    if waiting := status.state.waiting:
        parts.append(f"is waiting ({': '.join(filter(None, (waiting.reason, waiting.message)))})")
    if ended := status.state.terminated or status.last_state.terminated:
        parts.append(f"exited with code {ended.exit_code} ({ended.reason})")
    if status.restart_count:
        parts.append(f"restarted {status.restart_count} times")
    return f"{status.name} {' and '.join(parts)}" if parts else None
