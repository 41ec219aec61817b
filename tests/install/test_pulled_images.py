import gzip
import hashlib
import json

import pytest

from agonize.cluster.errors import BadInput, Unavailable
from agonize.cluster.images.assemble import architecture, write_archive
from agonize.cluster.images.pull import pull


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@pytest.fixture
def publish(site):
    """Makes the site a registry. It puts an image there under the tag `one`, and returns its id."""

    def put(name, layer=b"first"):
        def blob(kind, content):
            site.files[f"/v2/toy/{name}/blobs/{digest(content)}"] = content
            return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest(content), "size": len(content)}

        rootfs = {"type": "layers", "diff_ids": [digest(layer)]}
        config = json.dumps({"architecture": architecture(), "os": "linux", "rootfs": rootfs}).encode()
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
    assert pull(image, progress, tag_may_move=False).images == {image: first}
    site.asked.clear()

    assert pull(image, progress, tag_may_move=False).images == {image: first}
    assert site.asked == []


def test_a_tag_that_may_move_is_pulled_again_only_once_it_has(site, publish, progress):
    image, first = f"{site.address}/toy/brain:one", publish("brain")
    pull(image, progress, tag_may_move=True)
    site.asked.clear()

    assert pull(image, progress, tag_may_move=True).images == {image: first}
    assert not any("/blobs/" in path for path in site.asked)

    second = publish("brain", b"second")
    assert pull(image, progress, tag_may_move=True).images == {image: second}


def test_only_what_the_archives_lack_is_pulled(build, site, publish, saved, progress):
    publish("helper")

    built = build(pull=True, set=registry(site.address), images=saved(f"{site.address}/toy/brain:one"))

    assert [name for archive in built.archives for name in archive.images] == built.rendering.images
    assert not any("brain" in path for path in site.asked)
    assert progress == []


def test_a_build_that_the_chart_passes_over_is_pointed_out(build, saved, progress):
    build(images=saved("localhost/mine/brain:dev"))

    [warning] = progress
    assert "uses 127.0.0.1:1/toy/brain:one, not localhost/mine/brain:dev" in warning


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
