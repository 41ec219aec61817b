"""Names the known fault behind a violation, once all has been judged. Each fault must show all of its marks."""

from msgspec.structs import replace

from agonize.checks.allocation import marks as allocation
from agonize.checks.autoscalers import marks as autoscalers
from agonize.checks.base import Finding, Violation
from agonize.checks.fleets import marks as fleets
from agonize.checks.sdk import marks as sdk
from agonize.checks.servers import marks as servers
from agonize.model.view import View

MARKS = servers.MARKS | allocation.MARKS | fleets.MARKS | autoscalers.MARKS | sdk.MARKS


def recognised(finding: Finding, view: View) -> Violation:
    name = next((name for name, has_marks in MARKS.items() if has_marks(finding, view)), None)
    return replace(finding.violation, known_fault=name) if name else finding.violation
