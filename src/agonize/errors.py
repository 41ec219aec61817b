"""Failures that a user can mend. Each is shown as its message alone: the cause, then the next step."""

import errno

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class SetupError(Exception):
    exit_status: int


class BadInput(SetupError):
    """An option or a file is wrong."""

    exit_status = 2


class Unsupported(Exception):
    """This cluster, or this Agones, cannot do that. The test is skipped, with the message as its reason."""


class Unavailable(SetupError):
    """The machine or the network cannot give what the run needs."""

    exit_status = 3


class Inconclusive(Unavailable):
    """The harness's own equipment failed a test, which so says nothing about Agones."""


class CannotWrite(Inconclusive):
    """As on a full disk, where going on would record nothing."""

    def __init__(self, what: object, error: OSError) -> None:
        super().__init__(f"Cannot write {error.filename or what}: {error.strerror}.")


class RelayDown(Inconclusive):
    """What a test could not reach may be well."""


def as_unwritable(error: BaseException | None, what: object) -> CannotWrite | None:
    if isinstance(error, OSError) and error.errno in _NO_SPACE:
        return CannotWrite(what, error)
    return error if isinstance(error, CannotWrite) else None
