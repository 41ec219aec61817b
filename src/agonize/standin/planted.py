"""The bug that this installation has on purpose. `chart/planted-bugs.yaml` describes each."""

import os

PLANTED_BUG = os.environ.get("PLANTED_BUG", "")


def planted(bug: str) -> bool:
    return bug == PLANTED_BUG
