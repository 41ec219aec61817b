"""Failures that a user can mend. Each is shown as its message alone: the cause, then the next step."""


class SetupError(Exception):
    exit_status: int


class BadInput(SetupError):
    """An option or a file is wrong."""

    exit_status = 2


class Unavailable(SetupError):
    """The machine or the network cannot give what the run needs."""

    exit_status = 3


class Inconclusive(Unavailable):
    """The harness's own equipment failed a test, which so says nothing about Agones."""


class RelayDown(Inconclusive):
    """What a test could not reach may be well."""
