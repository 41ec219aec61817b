"""Which values of `--set` may be shown. Any other could be a key or a password."""

import re
from collections.abc import Iterable

from agonize.history.concealed import CONCEALED, MASK

# As Helm reads them: a comma ends a value unless it is escaped, or within the braces of a list.
_ASSIGNMENT = re.compile(r"(?:(?P<key>(?:\\.|[^=,])*)=)?(?P<value>\{[^}]*\}|(?:\\.?|[^,\\])*)", re.DOTALL)
PROGRAM = r"agones\.(controller|extensions|allocator|allocator\.processor|ping)"
_HARMLESS_KEY = re.compile(
    rf"""
      agones\.image\.(registry|tag|\w+\.(name|tag|pullPolicy|alwaysPull|(cpu|memory)(Request|Limit)))
    | agones\.(featureGates|cloudProduct)
    | {PROGRAM}\.(replicas|install|logLevel|numWorkers|apiServerQPS|apiServerQPSBurst|allocationBatchWaitTime)
    | {PROGRAM}\.resources\.(requests|limits)\.(cpu|memory)
    | gameservers\.(minPort|maxPort|namespaces(\[\d+])?|additionalPortRanges\.[\w-]+|lists\.maxItems)
    | fault  # the stand-in's
    """,
    re.VERBOSE,
)
_EMPTIED = re.compile(rf"{PROGRAM}\.(nodeSelector|affinity)=\{{\}}")
_HARMLESS_VALUES = ("", "true", "false", "null", "{}")


def only_harmless(assignments: str) -> str:
    """The value of one `--set`, for a command that goes into a report."""
    return _ASSIGNMENT.sub(
        lambda found: found[0] if _is_harmless(found) else f"{found['key']}={MASK}" if found["key"] else MASK,
        assignments,
    )


def assignments_in(sets: Iterable[str]) -> dict[str, str]:
    return {found["key"]: found["value"] for each in sets for found in _ASSIGNMENT.finditer(each) if found["key"]}


def without_keys(sets: Iterable[str], prefixes: tuple[str, ...]) -> list[str]:
    def kept(assignments: str) -> str:
        found = (each for each in _ASSIGNMENT.finditer(assignments) if each[0])
        return ",".join(each[0] for each in found if not (each["key"] or "").startswith(prefixes))

    return list(filter(None, map(kept, sets)))


def set_option(assignments: str) -> str:
    """`--set` cannot empty a mapping, and the chart's schema refuses null for these."""
    return f"--set{'-json' * bool(_EMPTIED.fullmatch(assignments))}={assignments}"


def conceal_settings(sets: Iterable[str]) -> None:
    """Helm and Agones may quote them."""
    for found in (each for assignments in sets for each in _ASSIGNMENT.finditer(assignments)):
        if not _is_harmless(found):
            value = found["value"]
            for item in value.strip("{}").split(",") if value.startswith("{") else [value]:
                CONCEALED.add_setting(re.sub(r"\\(.)", r"\1", item))


def _is_harmless(found: re.Match[str]) -> bool:
    return found["value"] in _HARMLESS_VALUES or bool(_HARMLESS_KEY.fullmatch(found["key"] or ""))
