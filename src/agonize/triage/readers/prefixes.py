"""What CI systems and comments put before each line of a log."""

import re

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
