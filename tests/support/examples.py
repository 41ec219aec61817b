"""The manual's Python examples, as files that can be run."""

import re

from manual import PAGES, blocks_of

_FLEET = """\
apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: arena}
spec:
  replicas: 40
  template:
    spec:
      ports: [{name: game, containerPort: 7777}]
      template:
        spec:
          containers: [{name: arena, image: "studio.invalid/arena:VERSION"}]
"""
# What a page leaves its reader to supply.
_MANIFESTS = {"rehearsals": {"old.yaml": _FLEET.replace("VERSION", "1"), "new.yaml": _FLEET.replace("VERSION", "2")}}


def write_examples(folder):
    """Write each page's examples into a subfolder named after the page, and return the paths.

    A `test_*.py` is for `agonize run`, and a `run_*.py` for Python. All pass on the stand-in, with two provisos:
    `tutorial/test_unlabelled.py` fails on purpose, and `tutorial/` needs a run of its own, because the check in its
    conftest.py judges every test of a run.
    """
    written = []
    for page in PAGES:
        files = [(_file_name(code, page), code) for code in blocks_of(page, "python")]
        for name, text in [*files, *_MANIFESTS.get(page.stem, {}).items()]:
            path = folder / page.stem.lower() / name
            assert path not in written, f"{page} has two examples called {name}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
            written.append(path)
    return written


def _file_name(code, page):
    named = re.match(r"# ((test_\w+|run_\w+|conftest)\.py)\n", code)
    assert named, f"An example in {page} does not start with a comment such as `# test_x.py` or `# run_x.py`"
    return named[1]
