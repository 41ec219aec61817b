"""The fault that this installation has on purpose. `chart/faults.yaml` describes each."""

import os

FAULT = os.environ.get("PLANTED_FAULT", "")


def planted(fault: str) -> bool:
    return fault == FAULT
