"""A pytest plugin: the real worker, retries and controller, around attempts that record nothing.

It reads its settings from rules.json, and writes the run beside it.
"""

import gc
import json
from pathlib import Path

import pytest
from fake_run import Attempt, context_in, run_of

from agonize.plugin.markers import requirements_of
from agonize.plugin.retries import ATTEMPT
from agonize.plugin.worker import Worker

CONTEXT = context_in(Path.cwd(), **json.loads(Path("rules.json").read_bytes()))


@pytest.hookimpl(trylast=True)  # after Allure has made its listener
def pytest_configure(config):
    gc.freeze()  # or pytest's last collections walk all that was imported
    Worker(config, lambda: CONTEXT, Path.cwd(), "main")
    if not hasattr(config, "workerinput"):
        from agonize.plugin.controller import Controller

        config.pluginmanager.register(Controller(run_of(CONTEXT)))


@pytest.fixture
def judged(request):
    worker, test = request.config.pluginmanager.get_plugin(Worker.NAME), request.node
    worker.attempt = Attempt(CONTEXT, test.nodeid, requirements_of(test), test.stash[ATTEMPT])
    worker._subtest_failed = False
    return worker.attempt


@pytest.fixture
def attempt(judged):
    return judged.number
