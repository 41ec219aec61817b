import ast
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agonize.program.code import WIDTH, Code, Deferred, roots_of, text_of, value_of

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


def keep(*positional, **named):
    return positional, named


@given(VALUES, VALUES)
def test_what_is_printed_does_what_was_run(first, second):
    code = Code("keep")(first, [Code("keep")(second)], last=second)

    assert eval(text_of(code), {"keep": keep}) == value_of(code, {"keep": keep})


@pytest.mark.parametrize("text", ['"); import os; ("', "'''\n\\", "\x1b[31m", "k" * 63, '"' * 30, "ünë"])
def test_text_stays_text(text):
    printed = text_of(Code("keep")(text))

    assert printed.isascii()
    assert printed.isprintable()
    assert eval(printed, {"keep": keep}) == ((text,), {})


def test_a_long_call_is_broken_into_lines_that_fit():
    code = Code("agones").fleet(ports=[{"name": f"port-{each}", "containerPort": each} for each in range(9)]).ready()

    printed = text_of(code, before="fleet = ")

    assert max(map(len, printed.splitlines())) <= WIDTH
    assert printed.endswith("\n).ready()")
    assert ast.unparse(ast.parse(printed)).count("containerPort") == 9


def test_a_deferred_call_is_made_only_when_it_is_called():
    fleet = Mock()
    code = Code("keep")(Deferred(Code("fleet").sets()[0].delete()))
    fleet.sets.return_value = [first := Mock()]

    [[later], _] = value_of(code, {"keep": keep, "fleet": fleet})

    assert not fleet.sets.called
    assert later() is first.delete.return_value
    assert (text_of(code), list(roots_of(code))) == ("keep(lambda: fleet.sets()[0].delete())", ["keep", "fleet"])
