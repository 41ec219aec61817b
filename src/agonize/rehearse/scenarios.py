"""What `agonize rehearse` has pytest run, so that a rehearsal is recorded, judged and reported like any test."""

from collections.abc import Callable

import pytest

from agonize.rehearse.rehearsal import Rehearsal

Job = Callable[[Rehearsal], object]

pytestmark = [pytest.mark.alone, pytest.mark.time_limit(0)]  # each of its steps is bounded


def test_rollout(rehearsal: Rehearsal, job: Job) -> None:
    job(rehearsal)


def test_load(rehearsal: Rehearsal, job: Job) -> None:
    job(rehearsal)


@pytest.mark.disruptive
def test_upgrade(rehearsal: Rehearsal, job: Job) -> None:
    job(rehearsal)
