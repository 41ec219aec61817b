"""A pytest plugin that prints why the kept cluster would skip the collected tests, and runs none."""

import json

from agonize.errors import Unsupported
from agonize.plugin.markers import requirements_of
from agonize.report.terminal import TerminalProgress
from agonize.run.owner import keep_installation
from agonize.settings import Settings


def pytest_collection_finish(session):
    installation, reasons = keep_installation(Settings(), TerminalProgress()), set()
    for item in session.items:
        try:
            requirements_of(item).require(installation, expected_faults=())
        except Unsupported as reason:
            reasons.add(str(reason))
    print("REASONS", json.dumps(sorted(reasons)))
