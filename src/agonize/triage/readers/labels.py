"""Where an attempt ran, from the header lines of a log."""

import re
from collections.abc import Mapping

_PRODUCT = re.compile(r"""(?:\bcloudProduct|\bCLOUD_PRODUCT|--cloud-product)=[\\"']*+([a-z][\w-]{0,40})""")
_GATES = re.compile(r"""(?:\bfeatureGates|\bFEATURE_GATES|--feature-gates)=[\\"']*+((?:\w++=\w++[&,]?){1,100})""")
_CLUSTER = re.compile(r"\b(standard|gke-autopilot)-e2e-test-cluster-(\d{1,2})-(\d{1,3})\b")
_GATE = re.compile(r"(\w+)=(\w+)")


def gates_label(gates: Mapping[str, object]) -> str:
    return ",".join(f"{name}={str(value).lower()}" for name, value in sorted(gates.items()))


def labels_in(line: str) -> dict[str, str]:
    labels = {}
    if found := "-e2e-test-cluster-" in line and _CLUSTER.search(line):
        labels["product"] = "generic" if found[1] == "standard" else found[1]
        labels["kubernetes"] = f"{found[2]}.{found[3]}"
    if found := _PRODUCT.search(line):
        labels["product"] = found[1]
    if found := _GATES.search(line):
        labels["gates"] = gates_label(dict(_GATE.findall(found[1])))
    return labels


def may_be_header(line: str) -> bool:
    """A cheap test, for every line."""
    return "ates=" in line or "GATES=" in line or "-e2e-test-cluster-" in line
