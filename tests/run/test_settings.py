import pytest
from typer.main import get_command

from agonize.cli.main import app
from agonize.errors import BadInput
from agonize.install.helm_settings import only_harmless
from agonize.run.configuration import load_settings
from agonize.settings import OPTIONS, Settings


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The pyproject.toml of a project, in a subfolder of which the user stands."""
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir(tmp_path / "sub")
    file = tmp_path / "pyproject.toml"
    file.touch()
    return file


def test_the_command_line_wins_setting_by_setting(project):
    project.write_text('[tool.agonize]\nnodes = 3\nseed = 7\nset = ["a=1"]\nkeep-on-failure = true\nname = "mine"\n')

    settings = load_settings(seed=0, set=["b=2"], nodes=None, name="", pod_budget="5", gates=[])

    assert settings == Settings(nodes=3, seed=0, set=("b=2",), keep_on_failure=True, name="mine", pod_budget=5)


def test_only_the_nearest_project_counts(project):
    project.write_text("[tool.agonize]\nnodes = 3\n")
    (project.parent / "sub/pyproject.toml").write_text("[tool.other]\nnodes = 4\n")

    assert load_settings() == Settings()


def test_paths_are_relative_to_where_they_were_written(project, tmp_path):
    project.write_text('[tool.agonize]\nagones = "chart"\nimages = "built"\nout = "runs"\n')

    assert load_settings(values=["mine.yaml"]) == Settings(
        agones=f"{tmp_path}/chart",
        images=(f"{tmp_path}/built",),
        out=f"{tmp_path}/runs",
        values=(f"{tmp_path}/sub/mine.yaml",),
    )


def test_a_tilde_is_expanded_unless_it_names_nobody(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")

    settings = load_settings(images=["~/a.tar", "~no-such-user.tar"])

    assert settings.images == ("/home/someone/a.tar", f"{tmp_path}/sub/~no-such-user.tar")


def test_an_empty_path_is_not_the_current_folder(project):
    assert load_settings(images=[""], values=[""]) == Settings()


def test_a_version_is_a_release_even_beside_a_folder_of_that_name(project, tmp_path):
    (tmp_path / "sub/1.60.0").mkdir()

    assert load_settings(agones="1.60.0").agones == "1.60.0"
    assert load_settings(agones="./1.60.0").agones == f"{tmp_path}/sub/1.60.0"


def test_a_project_saved_on_windows_is_read(project):
    project.write_bytes(b"\xef\xbb\xbf[tool.agonize]\r\nnodes = 3\r\n")

    assert load_settings().nodes == 3


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[tool.agonize]\nnoeds = 3", "no setting 'noeds'. Did you mean nodes"),
        ("[tool.agonize]\nkeep_on_failure = true", "Did you mean keep-on-failure"),
        ("[tool.agonize]\nzzz = 1", "no setting 'zzz'. See `agonize run --help`"),
        ("[tool.agonize]\nnodes = 'many'", "got `str` - at `nodes`"),
        ("[tool.agonize]\nnodes = true", "got `bool` - at `nodes`"),
        ("[tool.agonize]\nagones = 1.60", "got `float` - at `agones`"),
        ("[tool.agonize]\nimages = [1]", r"got `int` - at `images\[0\]`"),
        ("[tool.agonize.gates]\nMoats = true", "got `object` - at `gates`"),
        ("[tool]\nagonize = 'yes'", "not a table"),
        ("[[tool.agonize]]\nnodes = 3", "not a table"),
        ("tool = 1", "not a table"),
        ("[tool.agonize]\nnodes 3", "line 2.*Mend that file"),
    ],
)
def test_a_mistake_in_the_project_is_named_with_its_file(project, text, complaint):
    project.write_text(text)

    with pytest.raises(BadInput, match=complaint) as refusal:
        load_settings()
    assert str(project) in str(refusal.value)


def test_a_project_in_another_encoding_is_refused(project):
    project.write_text("[tool.agonize]", encoding="utf-16")

    with pytest.raises(BadInput, match="as TOML in UTF-8"):
        load_settings()


@pytest.mark.parametrize("name", ["nodes", "pod-budget", "time-limit"])
@pytest.mark.parametrize("value", [0, -1, "0", "nan", "inf"])
def test_amounts_must_be_positive_and_finite(project, name, value):
    with pytest.raises(BadInput, match=f"The options are wrong: .* at `{name}`"):
        load_settings(**{name: value})


def test_secrets_are_left_out_of_a_command_that_is_reported():
    settings = Settings(set=(r"agones.allocator.tlsKey=a\,b,agones.image.tag=dev", "agones.controller.env[0].value=x"))

    assert tuple(map(only_harmless, settings.set)) == (
        "agones.allocator.tlsKey=REDACTED,agones.image.tag=dev",
        "agones.controller.env[0].value=REDACTED",
    )


def test_login_in_the_repository_address_is_refused_and_not_shown():
    with pytest.raises(BadInput, match="holds a login") as refusal:
        load_settings(**{"chart-repo": "http://me:hunter2@127.0.0.1/charts"})

    assert "hunter2" not in str(refusal.value)


def test_python_can_turn_off_a_flag_that_the_project_turns_on(project):
    project.write_text("[tool.agonize]\nallow-disruption = true\nrelay = true\n")

    assert load_settings(allow_disruption=False) == Settings(relay=True)


def test_a_default_that_was_asked_for_counts_as_given(project):
    assert (load_settings().nodes, load_settings().given, load_settings(nodes=2).given) == (2, {}, {"nodes": 2})


def test_each_field_gives_a_flag_with_its_help_and_a_pytest_option(pytestconfig):
    flags = {each.opts[0]: getattr(each, "help", "") for each in get_command(app).commands["run"].params}

    for name, declared in OPTIONS.items():
        assert (flags[f"--{name}"], pytestconfig.getoption(f"--agonize-{name}")) == (declared.help, None)
    assert flags["--storm"].endswith(f" Default: {Settings().storm}.")
