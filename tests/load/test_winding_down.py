"""Loads that a test leaves running."""

from unittest.mock import MagicMock, Mock

import pytest

from agonize import Stress
from agonize.history.events import Broken
from agonize.settings import Settings


@pytest.mark.parametrize(
    ("trouble", "was_awaited", "recorded"),
    [
        (None, False, []),
        ("a worker died", True, []),
        ("a worker died", False, [Broken("a load broke off: a worker died")]),
    ],
)
def test_one_that_broke_off_unnoticed_keeps_the_test_from_passing(trouble, was_awaited, recorded):
    workspace, load = MagicMock(), Mock(was_awaited=was_awaited, **{"dispatcher.trouble": trouble})
    stress = Stress(workspace, Mock(), Settings(), "test", None, Mock())
    stress._loads[load] = "load"

    stress.wind_down()

    load.dispatcher.stop.assert_called_once()
    assert [call.args[0] for call in workspace.recorder.record.call_args_list] == recorded
