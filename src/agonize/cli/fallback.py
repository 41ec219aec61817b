"""For the Makefile alone: prints `--agones=standin` if the default release is wanted and there is no network.

Its arguments are the command's. `agonize` and pytest never swap what they test, so neither imports this.
"""

import argparse
import os
import signal
import sys
from pathlib import Path

from agonize.errors import SetupError
from agonize.history.standin import NOT_AGONES, STANDIN
from agonize.install.chart import NoNetwork, find_chart
from agonize.report.terminal import TerminalProgress, say, say_aside
from agonize.run.configuration import load_settings
from agonize.run.owner import kept_cluster
from agonize.settings import OPTIONS, Settings

# Whoever gives one of these has a real Agones in mind, and a pass on the stand-in would mislead them.
_FOR_A_REAL_AGONES = [name for name, each in OPTIONS.items() if each.option.real]
_PYTEST_FILES = ("pyproject.toml", "pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "tox.ini", "setup.cfg")


def reason_to_fall_back(arguments: list[str]) -> str | None:
    """How the download failed, if that was for lack of a network. One that succeeds stays in the cache."""
    try:
        if _takes_the_default(arguments):
            find_chart(Settings.agones, Settings.chart_repo, TerminalProgress())
    except NoNetwork as error:
        return error.cause
    except (argparse.ArgumentError, SetupError):
        pass  # the command will fail in the same way, and explain it
    return None


def _takes_the_default(arguments: list[str]) -> bool:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in (*_FOR_A_REAL_AGONES, "name", "cluster", "node-image", "kubernetes"):
        parser.add_argument(f"--{name}", f"--agonize-{name}", action="append" if OPTIONS[name].repeatable else "store")
    settings = load_settings(**vars(parser.parse_known_args([word for word in arguments if word != "--"])[0]))
    if settings.only(*_FOR_A_REAL_AGONES).given or _given_to_pytest(arguments):
        return False
    # A kept or an existing cluster goes on with the build that it has.
    return settings.cluster != "existing" and not kept_cluster(settings)


def _given_to_pytest(arguments: list[str]) -> bool:
    """In its `addopts`, wherever that is set. Make runs in the project's root."""
    texts = [os.fsencode(text) for text in (*arguments, os.environ.get("PYTEST_ADDOPTS", ""))]
    texts += [file.read_bytes() for file in map(Path, _PYTEST_FILES) if file.is_file()]
    return any(f"--agonize-{name}".encode() in text for text in texts for name in _FOR_A_REAL_AGONES)


def main(arguments: list[str]) -> None:
    try:
        reason = reason_to_fall_back(arguments)
    except KeyboardInterrupt:
        # Unless this dies of the signal, Make's shell goes on to the command.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
        raise
    if reason:
        say_aside(f"{NOT_AGONES} Agones {Settings.agones} cannot be downloaded: {reason}")
        say_aside("To test a local build, set AGONES and IMAGES.")
        say(f"--agones={STANDIN}")


if __name__ == "__main__":
    main(sys.argv[1:])
