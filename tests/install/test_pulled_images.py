import base64
import gzip
import hashlib
import json
import os
from pathlib import Path

import pytest

from agonize.cluster.images.archive import read_archive
from agonize.cluster.images.assemble import write_archive
from agonize.cluster.images.sources import pull
from agonize.cluster.processors import architecture
from agonize.cluster.programs import CRANE, Bundle
from agonize.errors import BadInput, Unavailable
from agonize.install.build import ImageGatherer
from agonize.install.chart import standin_image


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@pytest.fixture
def publish(site):
    """Makes the site a registry. It puts an image there under the tag `one`, and returns its id."""

    def put(name, layer=b"first", processor=None):
        def blob(kind, content):
            site.files[f"/v2/toy/{name}/blobs/{digest(content)}"] = content
            return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest(content), "size": len(content)}

        rootfs = {"type": "layers", "diff_ids": [digest(layer)]}
        config = json.dumps({"architecture": processor or architecture(), "os": "linux", "rootfs": rootfs}).encode()
        manifest = {
            "schemaVersion": 2,
            "mediaType": "application/vnd.oci.image.manifest.v1+json",
            "config": blob("config.v1+json", config),
            "layers": [blob("layer.v1.tar+gzip", gzip.compress(layer))],
        }
        site.files[f"/v2/toy/{name}/manifests/one"] = json.dumps(manifest).encode()
        return digest(config)

    site.files["/v2/"] = b"{}"
    return put


@pytest.fixture
def saved(tmp_path):
    def save(image):
        (tmp_path / "root").mkdir(exist_ok=True)
        write_archive(tmp_path / "image.tar", image, tmp_path / "root")
        return (str(tmp_path / "image.tar"),)

    return save


def registry(address):
    return (f"agones.image.registry={address}/toy",)


def test_the_image_of_a_release_is_pulled_once(site, publish, progress):
    image, first = f"{site.address}/toy/brain:one", publish("brain")
    assert pull(image, progress, architecture(), tag_may_move=False).images == {image: first}
    site.asked.clear()

    assert pull(image, progress, architecture(), tag_may_move=False).images == {image: first}
    assert site.asked == []


def test_a_tag_that_may_move_is_pulled_again_only_once_it_has(site, publish, progress):
    image, first = f"{site.address}/toy/brain:one", publish("brain")
    pull(image, progress, architecture(), tag_may_move=True)
    site.asked.clear()

    assert pull(image, progress, architecture(), tag_may_move=True).images == {image: first}
    assert not any("/blobs/" in path for path in site.asked)

    second = publish("brain", b"second")
    assert pull(image, progress, architecture(), tag_may_move=True).images == {image: second}


def test_only_what_the_archives_lack_is_pulled(build, site, publish, saved, progress):
    publish("helper")

    built = build(pull=True, set=registry(site.address), images=saved(f"{site.address}/toy/brain:one"))

    assert [name for archive in built.archives for name in archive.images] == built.rendering.images
    assert not any("brain" in path for path in site.asked)
    assert progress == []


def test_a_build_that_the_chart_passes_over_is_pointed_out(build, site, publish, saved, progress):
    publish("brain"), publish("helper")

    build(pull=True, set=registry(site.address), images=saved("localhost/mine/brain:dev"))

    [warning] = progress
    assert f"uses {site.address}/toy/brain:one, not localhost/mine/brain:dev" in warning


def test_a_missing_image_is_named_beside_those_that_were_given(build, site, publish, saved):
    with pytest.raises(BadInput) as refusal:
        build(pull=True, set=registry(site.address), images=saved("localhost/mine/brain:dev"))

    cause, advice = str(refusal.value).splitlines()
    assert cause.startswith(f"The run needs the image {site.address}/toy/brain:one, which cannot be pulled")
    assert "404" in cause
    assert advice.startswith("The archives hold localhost/mine/brain:dev. Add it to --images")


def test_an_unreachable_registry_gets_one_message(build, closed_address):
    with pytest.raises(Unavailable) as refusal:
        build(pull=True, set=registry(closed_address))

    cause, advice = str(refusal.value).splitlines()
    assert f"{closed_address}/toy/brain:one" in cause
    assert "refused" in cause
    assert (
        advice == "Check the network, or give it with --images. To try agonize without Agones, give --agones standin."
    )


def test_a_local_builds_suffix_is_taken_off(build, site, publish, saved, progress):
    publish("helper")
    archives = saved(f"{site.address}/toy/brain:one-{architecture()}")

    built = build(pull=True, set=registry(site.address), images=archives)

    assert [name for archive in built.archives for name in archive.images] == built.rendering.images
    assert (built.rendering.tag, progress) == ("one", [])


def test_an_archive_for_another_processor_is_refused_by_name(saved, progress):
    [path] = saved("localhost/mine/brain:dev")

    with pytest.raises(BadInput, match=f"brain:dev in {path} is for {architecture()}, and the nodes are riscv64"):
        ImageGatherer("riscv64", False, progress).complete([read_archive(Path(path))], [], released=False)


def test_nodes_unlike_this_machine_get_the_public_python_and_a_standin_on_top(site, publish, progress, monkeypatch):
    monkeypatch.setattr("agonize.cluster.images.assemble.PUBLIC_PYTHON", f"{site.address}/toy/python:one")
    monkeypatch.setattr("agonize.install.chart.compile_modules", lambda python, folder: None)
    monkeypatch.setattr(Bundle, "obtain", lambda bundle, progress, real=Bundle.obtain: real(CRANE, progress))
    publish("python", processor="riscv64")

    assert standin_image(progress, "riscv64").architectures == {"agonize.invalid/standin:1": "riscv64"}


def test_a_private_image_is_pulled_with_dockers_login(build, site, publish):
    publish("brain"), publish("helper")
    site.login = base64.b64encode(b"maintainer:password").decode()
    with pytest.raises(Unavailable, match=f"`docker login {site.address}`"):
        build(pull=True, set=registry(site.address))

    config = {"auths": {site.address: {"auth": site.login}}}
    Path(os.environ["DOCKER_CONFIG"], "config.json").write_text(json.dumps(config))

    assert len(build(pull=True, set=registry(site.address)).archives) == 2


@pytest.fixture
def expired_helper(site, tmp_path, monkeypatch):
    helper = tmp_path / "docker-credential-expired"
    helper.write_text("#!/bin/sh\necho 'Your session has ended.\nLog in again.'\nexit 1\n")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    Path(os.environ["DOCKER_CONFIG"], "config.json").write_text(json.dumps({"credHelpers": {site.address: "expired"}}))


@pytest.mark.usefixtures("expired_helper")
def test_a_public_image_is_pulled_though_a_credential_helper_fails(build, site, publish):
    publish("brain"), publish("helper")

    assert len(build(pull=True, set=registry(site.address)).archives) == 2


@pytest.mark.usefixtures("expired_helper")
def test_a_private_image_is_refused_with_the_helpers_complaint(build, site):
    site.login, site.files["/v2/"] = "secret", b"{}"

    with pytest.raises(Unavailable, match=r"needs a login.*Your session has ended.*\nRenew that helper's login"):
        build(pull=True, set=registry(site.address))
