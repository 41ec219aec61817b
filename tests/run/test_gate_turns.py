import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agonize.errors import Unavailable
from agonize.run.sharing import GateTurns

A, B = {"A": True}, {"B": False}


def member(folder, name):
    (folder / f"{name}.pid").touch()
    return GateTurns(folder, name)


def test_each_combination_is_installed_once_and_never_under_a_running_test(tmp_path):
    plans = {"one": [{}, {}, A, B], "two": [{}, B, B], "three": [A, A], "four": [{}]}
    members = {name: member(tmp_path, name) for name in plans}
    installs, running, seen, lock = [{}], set(), [], threading.Lock()

    def install(gates):
        assert not running
        installs.append(gates)

    def work(name):
        for gates in plans[name]:
            members[name].wait_for(gates, lambda gates=gates: install(gates))
            with lock:
                running.add(name)
            seen.append((gates, installs[-1]))
            running.discard(name)
        members[name].leave()

    with ThreadPoolExecutor(len(plans)) as threads:
        list(threads.map(work, plans))

    assert installs == [{}, A, B]
    assert len(seen) == 10
    assert all(wanted == installed for wanted, installed in seen)


def test_failed_install_is_not_tried_again_and_spares_the_next_combination(tmp_path):
    turns, tries = member(tmp_path, "only"), []

    def fail():
        tries.append(A)
        raise Unavailable("no such image")

    for _ in range(2):
        with pytest.raises(Unavailable, match="no such image"):
            turns.wait_for(A, fail)
    turns.wait_for(B, lambda: tries.append(B))

    assert tries == [A, B]


def test_interrupted_install_leaves_no_combination_in_force(tmp_path):
    turns, installs = member(tmp_path, "only"), []

    with pytest.raises(ZeroDivisionError):
        turns.wait_for(A, lambda: 1 / 0)
    turns.wait_for({}, lambda: installs.append("the run's own"))

    assert installs == ["the run's own"]


def test_idle_replacement_of_a_crashed_worker_holds_nobody_up(tmp_path):
    installs = []
    member(tmp_path, "replacement").stand_aside()

    member(tmp_path, "survivor").wait_for(A, lambda: installs.append(A))

    assert installs == [A]
