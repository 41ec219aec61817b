import pytest

from agonize.scenario.template import Templates, replacing, revision_of, server_template


def game_arguments(**options):
    return server_template(options, "python")["spec"]["template"]["spec"]["containers"][0]["args"]


def test_options_become_the_games_arguments():
    assert game_arguments(ready_after=0.5, crash_before_ready=0, never_ready=False) == [
        "--ready-after=0.5",
        "--crash-before-ready=0",
    ]
    assert game_arguments(never_ready=True, labels={"a": "b"}) == ["--never-ready"]


def test_misspelt_option_is_refused():
    with pytest.raises(TypeError, match=r"'shutdown_afer'.*shutdown_after"):
        game_arguments(shutdown_afer=1)


def test_spec_is_merged_and_does_not_leak_into_the_next_server():
    spec = server_template({"spec": {"template": {"spec": {"restartPolicy": "Always"}}}}, "python")["spec"]

    assert spec["template"]["spec"]["restartPolicy"] == "Always"
    assert spec["template"]["spec"]["containers"][0]["image"] == "python"
    assert "restartPolicy" not in server_template({}, "python")["spec"]["template"]["spec"]


def test_rolling_back_returns_to_the_earlier_revision():
    templates = Templates({"labels": {"version": "1"}}, "python")
    first = templates.current()

    second = templates.change({"labels": {"version": "2"}})

    assert (revision_of(first), revision_of(second)) == ("1", "2")
    assert templates.change({"labels": {"version": "1"}}) == first


def test_patch_removes_what_only_the_old_template_has():
    assert replacing({"labels": {"a": "1", "b": "1"}}, {"labels": {"b": "2"}}) == {"labels": {"a": None, "b": "2"}}


def pod_of(**options):
    return server_template(options, "python")["spec"]["template"]


def test_somebody_elses_image_runs_its_own_command_and_its_log_is_not_read_for_sdk_calls():
    pod = pod_of(image="their/game:1")

    assert pod["spec"]["containers"] == [{"name": "game", "image": "their/game:1"}]
    assert "metadata" not in pod


def test_companion_is_spared_the_games_options():
    game, companion = pod_of(companion=True, linger=9, container={"tty": True})["spec"]["containers"]

    assert (game["args"], game["tty"]) == (["--linger=9"], True)
    assert (companion["args"], "tty" in companion) == (["--never-ready", "--no-pings", "--port=7655"], False)


def test_game_behind_a_passthrough_port_asks_which_port_it_has():
    assert game_arguments(ports=[{"name": "game", "portPolicy": "Passthrough"}]) == ["--port=0"]
