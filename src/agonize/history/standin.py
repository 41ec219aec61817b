"""Telling the stand-in from Agones, so that a result on one never passes for a result on the other."""

from collections.abc import Mapping

STANDIN = "standin"  # as `--agones` takes it, and as the name of a system
NOT_AGONES = "Agones itself was not tested: this is agonize's stand-in for it, which says nothing about Agones."


def title_of(system: Mapping[str, str]) -> str:
    return "the stand-in" if system["name"] == STANDIN else f"Agones {system['version']}"


def caveat_for(system: Mapping[str, str]) -> str | None:
    return NOT_AGONES if system.get("name") == STANDIN else None
