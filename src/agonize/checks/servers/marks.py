"""The exact marks of the known faults that these checks can find."""

from agonize.checks.base import Marks

MARKS: dict[str, Marks] = {}
