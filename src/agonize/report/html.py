"""What every page shares: one file, the same look, no script and no request."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from agonize.history.redact import redact_text
from agonize.report import words


def render(package: str, template: str, **values: object) -> str:
    """Fill a template of that package, which extends `base.html`."""
    return words.visible(_templates(package).get_template(template).render(**values))


@cache
def _templates(package: str) -> Environment:
    """Kept, since compiling a template takes far longer than filling it."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("agonize.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: redact_text(value) if type(value) is str else value,
    )
    templates.filters |= {"counted": words.counted, "duration": words.duration, "short": words.short_number}
    return templates
