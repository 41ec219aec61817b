"""What is refused is refused before a cluster starts."""

from unittest.mock import MagicMock, create_autospec

import pytest
import typer
from command_line import invoke
from studio import autoscaler, buffer, fleet, quota, saved

from agonize.rehearse import command_line

LOAD = ("load", "old.yaml", "--match-length=10")
ROLLOUT = ("rollout", "old.yaml", "new.yaml")
UPGRADE = ("upgrade", "--from=standin", "--to=standin")


@pytest.fixture
def rehearse(tmp_path, monkeypatch):
    """Gives the settings that the run would start with, or else the complaint."""

    planned = []

    def start_run(settings, simulates):
        planned.append(settings)
        raise typer.Exit

    def call(*arguments):
        result = invoke("rehearse", *arguments)
        if planned:
            return planned.pop()
        assert result.exit_code == 2, result.exception
        return result.stderr

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command_line, "start_run", start_run)
    saved(tmp_path / "old.yaml", fleet(150))
    saved(tmp_path / "new.yaml", fleet(250, image="studio.invalid/arena:2"))
    return call


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((*ROLLOUT, "--allocated=0.9"), "--allocated takes a percentage"),
        ((*ROLLOUT, "--allocated=110%"), "--allocated takes a percentage"),
        ((*ROLLOUT, "--game=mine"), "--game takes own or builtin"),
        ((*ROLLOUT, "--max-outage=soon"), "--max-outage takes a duration"),
        ((*ROLLOUT, "--match-length=0s"), "--match-length takes a duration over 0 s"),
        ((*ROLLOUT, "--simulate", "--cluster=existing"), "never done to an existing cluster"),
        (("rollout", "-", "-"), "only once"),
        (("rollout", "old.yaml", "old.yaml"), "nothing would roll out"),
        ((*ROLLOUT, "--then=game", "--game=builtin"), "--then game needs your own game"),
        ((*ROLLOUT, "--probe=hi", "--simulate"), "--probe needs a game that runs"),
        ((*ROLLOUT, "--probe=hi", "--player=true"), "either --probe or --player"),
        ((*ROLLOUT, "--probe=\\xZ"), "--probe takes text"),
        ((*ROLLOUT, "--player=no-such-bot -v"), "there is no program 'no-such-bot'"),
        ((*ROLLOUT, "--player=bot 'open"), "cannot be split"),
        ((*ROLLOUT, "--activate=launch"), "There is no Schedule 'launch'"),
        (("drain", "old.yaml", "--simulate"), "Only a real node"),
        (("node-loss", "old.yaml", "--nodes=1"), "--nodes 2 or more"),
        (LOAD, "either --rate"),
        ((*LOAD, "--rate=0"), "--rate takes a rate"),
        ((*LOAD, "--load-profile=none.txt"), "Cannot read the load profile"),
        ((*UPGRADE, "--cluster=existing"), "only on a cluster that agonize makes"),
        (("upgrade", "--from=standin", "--to=nowhere"), "There is no chart at"),
    ],
)
def test_mistakes(rehearse, arguments, complaint):
    assert complaint in rehearse(*arguments)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (ROLLOUT, {}),
        (
            (*ROLLOUT, "--allocated=0%", "--match-length=1m", "--then=ready", "--timeout=5", "--ready-timeout=9s"),
            {"allocated": 0, "match_length": 60, "then": "ready", "timeout": 5, "ready_timeout": 9},
        ),
        (
            (*LOAD, "--rate=2", "--duration=20", "--route=grpc", "--game=builtin", "--replicas=3"),
            {"match_length": 10, "route": "grpc", "game": "builtin", "replicas": 3},
        ),
        ((*ROLLOUT, "--probe= é\\x00\\n", "--then=game"), {"probe": " é\0\n".encode(), "then": "game"}),
        ((*UPGRADE, "--rate=30/m", "--rollback"), {"rate": 0.5, "rollback": True}),
    ],
)
def test_options_reach_the_rehearsal_as_values(rehearse, monkeypatch, arguments, options):
    def run_test(name, scenario, **requirements):
        scenario(MagicMock())
        raise typer.Exit(2)

    start_run, method = MagicMock(), create_autospec(getattr(command_line.Rehearsal, arguments[0]))
    start_run().__enter__().test, start_run().__exit__.return_value = run_test, False
    monkeypatch.setattr(command_line, "start_run", start_run)
    monkeypatch.setattr(command_line.Rehearsal, arguments[0], method)
    monkeypatch.setattr(command_line, "resolve_build", MagicMock())

    rehearse(*arguments)

    given = method.call_args.kwargs
    assert {name: given[name] for name in given.keys() - {"old", "new", "files", "arrivals", "to"}} == options


def test_limits_become_budgets(rehearse):
    limits = ("--max-lost=0", "--max-outage=1m30s", "--max-refused=2.5%", "--min-ready=10", "--max-p99=500ms")

    assert set(rehearse(*LOAD, "--rate=90/m", *limits).budget) == {
        *("lost <= 0", "empty_buffer <= 90s", "failure_rate <= 2.5%", "lowest_ready >= 10", "p99 <= 0.5s")
    }
    assert rehearse(*ROLLOUT, "--max-refused=100", "--budget=took <= 1m").budget == ("refused <= 100", "took <= 1m")


def test_their_images_are_fetched_only_if_they_will_run(rehearse):
    assert rehearse(*ROLLOUT).game_image == ("studio.invalid/arena:1", "studio.invalid/arena:2")
    assert rehearse(*ROLLOUT, "--game=builtin").game_image == rehearse(*ROLLOUT, "--simulate").game_image == ()


def test_simulated_nodes_hold_the_larger_version_and_what_an_autoscaler_adds(rehearse, tmp_path):
    saved(tmp_path / "scaler.yaml", autoscaler(buffer(10, 10, 5000)))

    assert rehearse(*ROLLOUT, "--simulate").level == 3
    assert rehearse(*LOAD, "scaler.yaml", "--rate=30", "--simulate").level == 5


def test_the_sidecar_asks_for_cpu_where_a_quota_demands_it(rehearse, tmp_path):
    saved(tmp_path / "quota.yaml", quota(**{"requests.cpu": "4"}))

    assert rehearse(*ROLLOUT).values == ()
    assert rehearse(*ROLLOUT, "--with=quota.yaml").values[0].endswith("as-released.yaml")


@pytest.mark.compiles
def test_an_upgrade_starts_with_the_values_of_its_first_side_only(rehearse):
    settings = rehearse(*UPGRADE, "--set=a=1", "--from-set=b=2", "--to-set=c=3", "--max-outage=30s")

    assert (settings.agones, settings.set) == ("standin", ("a=1", "b=2"))
    assert settings.budget == ("create_outage <= 30s", "allocate_outage <= 30s")
