"""The judge keeps one copy of what versions repeat, and leaves the interpreter as it found it."""

import gc

import pytest
from fleet_builder import events, fleet, server_set

from agonize.checks.judge import judge


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        pytest.param(fleet(1), fleet(1, "R"), True, id="a new status"),
        pytest.param(fleet(1), fleet(2), True, id="a new size"),
        pytest.param(fleet(1), fleet(1, image="new"), False, id="a new template"),
        pytest.param(server_set("a", 1, image="x"), server_set("b", 2, image="x"), True, id="another object"),
        pytest.param(server_set("a", 1), server_set("b", 1), False, id="with another template"),
    ],
)
def test_only_equal_templates_are_shared(first, second, shared):
    history = events(first, second)

    judge(history, [])

    *_, one, other, _ = history
    assert (one.object.spec.template is other.object.spec.template) == shared
    assert history == events(first, second)


def test_garbage_is_collected_as_before_even_after_an_error():
    def unreadable():
        yield from events()
        raise OSError("gone")

    usual = gc.get_threshold()
    with pytest.raises(OSError, match="gone"):
        judge(unreadable(), [])

    assert gc.get_threshold() == usual
