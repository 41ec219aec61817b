"""Where an attempt ran, from a log's header lines and from what CI systems put before each line."""

import re
from collections.abc import Mapping

from agonize.triage.signatures import AS_TYPED

_STEP = r'Step #\d{1,4}+(?: [-\u2013] ["\u201c][^"\u201d\n]{0,200}+["\u201d])?+:'
_CLUSTER = r"[a-z][a-z-]{0,40}+(?<=-)1\.\d\d:"
_JOB = r"^[^\t]{1,200}+(?=\t[^\t]{1,200}+\t[\dT:-]{19}\.\d{7}Z)"  # as `gh run view --log` prints it
LABELLED = f"{_JOB}|{_STEP}|{_CLUSTER}"

_PRODUCT = re.compile(r"""(?:\bcloudProduct|\bCLOUD_PRODUCT|--cloud-product)=[\\"']*+([a-z][\w-]{0,40})""")
_GATES = re.compile(r"""(?:\bfeatureGates|\bFEATURE_GATES|--feature-gates)=[\\"']*+((?:\w++=\w++[&,]?){1,100})""")
_CLUSTER_NAME = re.compile(r"\b(standard|gke-autopilot)-e2e-test-cluster-(\d{1,2})-(\d{1,3})\b")
_GATE = re.compile(r"(\w+)=(\w+)")


def labels_of(prefix: str) -> dict[str, str]:
    labels = {"job": job[0].lstrip("> ")} if (job := re.match(_JOB, prefix)) else {}
    if names := re.findall(r'"([^"]+)":', "".join(re.findall(_STEP, prefix)).translate(AS_TYPED)):
        labels["step"] = names[-1]
    if cluster := re.search(rf"(?<!\S){_CLUSTER}", prefix):
        labels["product"], _, labels["kubernetes"] = cluster[0].removesuffix(":").rpartition("-")
    return labels


def gates_label(gates: Mapping[str, object]) -> str:
    return ",".join(f"{name}={str(value).lower()}" for name, value in sorted(gates.items()))


def labels_in(line: str) -> dict[str, str]:
    labels = {}
    if found := "-e2e-test-cluster-" in line and _CLUSTER_NAME.search(line):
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
