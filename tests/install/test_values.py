import os

import pytest

from agonize.errors import BadInput
from agonize.install import build as build_module
from agonize.install import rendering

TAG_TWO = b"agones:\n  image:\n    tag: two\n"


@pytest.fixture
def values(tmp_path):
    def write(content, name="values.yaml"):
        (tmp_path / name).write_bytes(content)
        return (str(tmp_path / name),)

    return write


def tags(built):
    return {image.rpartition(":")[2] for image in built.rendering.images}


def rewrite(chart, old, new):
    template = chart / "templates/all.yaml"
    template.write_text(template.read_text().replace(old, new))


def test_the_rendering_has_the_images_and_what_a_game_namespace_needs(build):
    rendered = build(set=("gameservers.namespaces={east,west}",)).rendering

    assert rendered.images == ["127.0.0.1:1/toy/brain:one", "127.0.0.1:1/toy/helper:one"]
    assert rendered.namespaces == ["agones-system", "east", "west"]
    assert rendered.game_namespace == "east"
    assert [(each["kind"], each["metadata"]["namespace"]) for each in rendered.game_objects] == [
        ("ServiceAccount", "east"),
        ("RoleBinding", "east"),
    ]


def test_the_image_of_an_init_container_is_needed_too(build, chart):
    rewrite(chart, "      containers:", "      initContainers: [{image: 'localhost/first'}]\n      containers:")

    assert "localhost/first:latest" in build().rendering.images


@pytest.mark.parametrize(
    ("content", "name"),
    [
        pytest.param(TAG_TWO, 'my "best", é.yaml', id="an awkward name"),
        pytest.param(b"\xef\xbb\xbf" + TAG_TWO.replace(b"\n", b"\r\n"), "values.yaml", id="saved on Windows"),
    ],
)
def test_a_values_file_reaches_the_chart(build, values, content, name):
    assert tags(build(values=values(content, name))) == {"two"}


def test_later_files_win_and_set_wins_over_them(build, values):
    files = values(TAG_TWO) + values(TAG_TWO.replace(b"two", b"three"), "later.yaml")

    assert tags(build(values=files)) == {"three"}
    assert tags(build(values=files, set=("agones.image.tag=four",))) == {"four"}


def test_the_cloud_product_is_generic_whatever_the_user_says(build, values):
    built = build(values=values(b"agones: {cloudProduct: one}"), set=("agones.cloudProduct=other",))

    assert built.rendering.game_objects[0]["metadata"]["labels"] == {"product": "generic"}


@pytest.mark.parametrize("content", [b"agones: [", b"- a list"])
def test_a_file_that_is_no_values_is_named(build, values, content):
    with pytest.raises(BadInput, match=r"(?s)Helm refuses.*values\.yaml.*Mend --values"):
        build(values=values(content))


def test_a_set_without_a_value_is_named(build):
    with pytest.raises(BadInput, match='key "replicas" has no value'):
        build(set=("replicas",))


def test_values_that_are_no_file_are_refused(build, tmp_path):
    os.mkfifo(tmp_path / "pipe")

    for name in ("missing.yaml", "pipe", "."):
        with pytest.raises(BadInput, match=r"Cannot read the values file .*: (No such file|it is not a regular file)"):
            build(values=(str(tmp_path / name),))
    with pytest.raises(BadInput, match="name too long"):
        build(values=(str(tmp_path / ("x" * 300)),))


def test_values_over_the_limit_are_refused(build, values, monkeypatch):
    monkeypatch.setattr(build_module, "_VALUES_LIMIT", 10_000)

    with pytest.raises(BadInput, match=r"big\.yaml: it is over the limit"):
        build(values=values(b"#" * 10_001, "big.yaml"))


def test_values_that_remove_the_sdk_account_are_refused(build):
    with pytest.raises(BadInput, match="no account for the SDK"):
        build(set=("agones.registerServiceAccounts=false",))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("SIDECAR_IMAGE", "OTHER", "installs no Agones controller"),
        ("SDK_SERVICE_ACCOUNT", "OTHER", "the field 'SDK_SERVICE_ACCOUNT' is missing"),
        ("  template:", "  template:\n  other:", "renders an object that cannot be read"),
    ],
)
def test_a_chart_that_renders_no_whole_agones_is_refused(build, chart, old, new, complaint):
    rewrite(chart, old, new)

    with pytest.raises(BadInput, match=complaint):
        build()


def test_gates_set_to_null_are_no_gates(build):
    assert build(set=("agones.featureGates=null",)).rendering.gates == ""


def test_helm_renders_again_only_when_something_changed(build, values, chart, monkeypatch):
    calls = []
    helm = rendering.helm
    monkeypatch.setattr(rendering, "helm", lambda *words, **options: calls.append(words) or helm(*words, **options))

    first = build(values=values(TAG_TWO))
    assert build(values=values(TAG_TWO)) == first
    assert len(calls) == 1

    edited = build(values=values(TAG_TWO.replace(b"two", b"six")))
    assert tags(edited) == {"six"}
    assert edited.values_digest != first.values_digest

    rewrite(chart, "/brain:", "/mind:")
    assert "127.0.0.1:1/toy/mind:two" in build(values=values(TAG_TWO)).rendering.images

    monkeypatch.setattr(rendering, "KUBERNETES_VERSION", "1.99.0")
    build(values=values(TAG_TWO))
    assert len(calls) == 4


def test_the_users_own_helm_settings_are_ignored(progress, monkeypatch):
    monkeypatch.setenv("HELM_KUBECONTEXT", "production")

    assert 'HELM_KUBECONTEXT=""' in rendering.helm("env", progress=progress, timeout=60)
