"""The report as one HTML file that needs nothing else."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from agonize.triage import wording
from agonize.triage.findings import Report
from agonize.triage.states import MARKS


def report_html(report: Report) -> str:
    templates = Environment(
        loader=PackageLoader("agonize.triage"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # The template escapes each phrase as a whole, so its parts need no quoting.
    page = templates.get_template("report.html").render(report=report, words=wording, plain=str, marks=MARKS)
    return wording.visible(page)
