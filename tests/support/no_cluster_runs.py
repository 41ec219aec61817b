"""Whole pytest runs under the plugin `no_cluster`."""

import json

from rig import python, summary_of


def pytest_in(folder, tests, *arguments, **rules):
    (folder / "test_it.py").write_text(tests)
    (folder / "rules.json").write_text(json.dumps(rules))
    plugins = [
        "--disable-plugin-autoload",
        "-pagonize",
        "-pxdist",
        "-pallure_pytest",
        "-pno_cluster",
        "-pno:cacheprovider",
    ]
    done = python("pytest", *plugins, *arguments, cwd=folder)
    results = summary_of(folder)["tests"] if (folder / "summary.json").exists() else []
    done.tests = {test["id"].rpartition("::test_")[2]: test for test in results}
    done.outcomes = {
        name: (test["outcome"], *(each["outcome"] for each in test["attempts"])) for name, test in done.tests.items()
    }
    return done
