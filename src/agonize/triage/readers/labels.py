"""Where an attempt ran, from a log's header lines and from what CI systems put before each line."""

import re
from collections.abc import Mapping

_STEP = r'Step[ ]\#\d{1,4}+(?:[ ][-\u2013][ ]["\u201c][^"\u201d\n]{0,200}+["\u201d])?+:'
_CLUSTER = r"[a-z][a-z-]{0,40}+(?<=-)1\.\d\d:"
_JOB = r"(?:([^\t\n]{1,200}+)\t[^\t\n]{1,200}+\t(?=\d{4}-))?+"  # as `gh run view --log` prints it
_REST = rf"""
    (?:(?:INFO[ ]|DEFAULT[ ]|\[)?+
        (\d{{4}}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{{1,9}}+)?+(?:Z|[+-]\d\d:?\d\d)?+)
        (?:[ ](?:UTC|[A-Z]{{1,3}}T))?+\]?+[ ]?+){{0,2}}+
    ((?:[ ]{{0,8}}+(?:{_STEP}|{_CLUSTER})[ ]?+){{0,6}}+)
    ([ ]{{0,8}}+VERBOSE:[ ]?+)?+
    (?:\#\#\[\w++\]|::(?:end)?group::)?+
    (.*+)\n"""
_QUOTED = r"(?:>[ ]?+){0,5}+"
_LINE = re.compile(rf"{_QUOTED}(){_REST}", re.VERBOSE)
_LINE_OF_JOB = re.compile(rf"{_QUOTED}{_JOB}{_REST}", re.VERBOSE)
_HAS_JOBS = re.compile(r"\t\d{4}-\d\d-\d\dT")

_PRODUCT = re.compile(r"""(?:\bcloudProduct|\bCLOUD_PRODUCT|--cloud-product)=[\\"']*+([a-z][\w-]{0,40})""")
_GATES = re.compile(r"""(?:\bfeatureGates|\bFEATURE_GATES|--feature-gates)=[\\"']*+((?:\w++=\w++[&,]?){1,100})""")
_CLUSTER_NAME = re.compile(r"\b(standard|gke-autopilot)-e2e-test-cluster-(\d{1,2})-(\d{1,3})\b")
_GATE = re.compile(r"(\w+)=(\w+)")


def split_lines(block: str) -> list[tuple[str, str, str, str, str]]:
    """The job, time stamp, steps, mark of a replay, and text of each line."""
    return (_LINE_OF_JOB if _HAS_JOBS.search(block) else _LINE).findall(block)


def labels_of(job: str, steps: str) -> dict[str, str]:
    labels = {"job": job} if job else {}
    if names := re.findall(r'"([^"]+)":', steps):
        labels["step"] = names[-1]
    if cluster := re.search(rf"(?<!\S){_CLUSTER}", steps):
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
