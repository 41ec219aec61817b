"""The fuzzer as one of a night's suites."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from agonize.cluster.registry import provider_asked_for
from agonize.errors import BadInput
from agonize.run.configuration import load_settings
from agonize.settings import FOR_FUZZING, OPTIONS, Settings

FUZZ = "fuzz"
CORPUS_FOLDER = "corpus"


def is_fuzzing(suite: str) -> bool:
    """A folder of tests may have that name too."""
    return suite == FUZZ and not Path(suite).exists()


def may_fuzz(arguments: Sequence[str]) -> bool:
    """A night that may not disturb its cluster goes without."""
    try:
        settings = load_settings(**_settings_in(arguments).given)
        return is_fuzzing(FUZZ) and (settings.allow_disruption or provider_asked_for(settings) != "existing")
    except BadInput:  # every suite will say so
        return False


def fuzz_command(arguments: Sequence[str], length: str, nightly_folder: Path) -> list[str]:
    """With those of the options of `agonize run` that it takes."""
    settings = _settings_in(arguments)
    own = [f"--for={length}", f"--corpus={nightly_folder / CORPUS_FOLDER}"]
    return [FUZZ, *own, *(f"--area={each}" for each in settings.component), *settings.only(*FOR_FUZZING).as_arguments()]


def _settings_in(arguments: Sequence[str]) -> Settings:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name, declared in OPTIONS.items():
        action = "append" if declared.repeatable else "store" if declared.option.metavar else "store_true"
        parser.add_argument(f"--{name}", f"--agonize-{name}", action=action)
    try:
        return Settings(**vars(parser.parse_known_args([word for word in arguments if word != "--"])[0]))
    except argparse.ArgumentError as error:
        raise BadInput(f"The options are wrong: {error}.") from None
