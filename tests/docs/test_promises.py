"""The manual gives each check's promise in the check's own words, once."""

import pytest
from manual import PAGES, text_of

from agonize.checks.catalog import CHECKS

MANUAL = " ".join(word for page in PAGES for word in text_of(page).split())


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
def test_each_promise_stands_once_with_its_source(check):
    assert f"## `{check.name}` {check.promise} Source: " in MANUAL
    assert MANUAL.count(check.promise) == 1
