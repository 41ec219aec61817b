"""What the process that `forks` copies has done already."""

import gc
import tempfile
from importlib import import_module
from pathlib import Path

from saved_runs import allocated_twice, attempt, write_run

from agonize.report.page import write_page

for module in ("agonize.api", "agonize.cli.main", "agonize.plugin.launch", "agonize.plugin.worker", "kubernetes"):
    import_module(module)

# The first page compiles the templates and loads the fonts.
with tempfile.TemporaryDirectory() as name:
    write_run(folder := Path(name), attempt(folder, "twice", *allocated_twice()))
    write_page(folder)

gc.freeze()  # pytest collects the garbage several times as it ends
