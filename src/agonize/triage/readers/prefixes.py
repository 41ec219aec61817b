"""What CI systems and comments put before each line of a log."""

import re

_STAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_STEP = r'Step[ ]\#\d{1,4}(?:[ ]-[ ]"([^"]{0,200})")?:'
_CLUSTER = r"([a-z][a-z-]{0,40})-(1\.\d\d):"

PREFIX = re.compile(
    rf"""(?:>[ ]?){{0,5}}                                               # quoted in a comment
    (?:(?P<job>[^\t]{{1,200}}+)\t[^\t]{{1,200}}+\t(?=\d{{4}}-))?        # gh run view --log
    (?:(?:INFO[ ]|DEFAULT[ ]|\[)?(?P<stamp>{_STAMP})(?:[ ](?:UTC|[A-Z]{{1,3}}T))?\]?[ ]?)?
    (?P<steps>(?:[ ]{{0,8}}(?:{_STEP}|{_CLUSTER})[ ]?){{0,6}})
    (?P<replay>[ ]{{0,8}}VERBOSE:[ ]?)?
    (?P<command>\#\#\[\w+\]|::(?:end)?group::)?""",
    re.VERBOSE,
)
_STEPS = re.compile(_STEP)
_CLUSTERS = re.compile(_CLUSTER)


def labels_of(job: str | None, steps: str) -> dict[str, str]:
    labels = {"job": job} if job else {}
    if names := [name for name in _STEPS.findall(steps) if name]:
        labels["step"] = names[-1]
    if cluster := _CLUSTERS.search(steps):
        labels["product"], labels["kubernetes"] = cluster.groups()
    return labels
