import gzip
import hashlib
import io
import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from agonize.cluster.images import archive as archive_module
from agonize.cluster.images.archive import full_name, read_archives
from agonize.cluster.images.assemble import add_host_libraries, write_archive
from agonize.errors import BadInput

GAME = "localhost/game:1"
LAYER = b"the files of a game " * 100


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "game.tar"


def sha(content):
    return hashlib.sha256(content).hexdigest()


def config_of(*layers):
    return json.dumps({"rootfs": {"type": "layers", "diff_ids": [f"sha256:{sha(each)}" for each in layers]}}).encode()


def id_of(*layers):
    return f"sha256:{sha(config_of(*layers))}"


def legacy(*images):
    """The members that Docker wrote up to version 24. An image is its tags, then its layers."""
    members, manifest = {}, []
    for number, (tags, *layers) in enumerate(images or [([GAME], LAYER)]):
        names = [f"{number}-{index}/layer.tar" for index in range(len(layers))]
        for name, layer in zip(names, layers, strict=True):
            members[name] = next((f"../{other}" for other in members if members[other] == layer), layer)
        config = config_of(*layers)
        members[f"{sha(config)}.json"] = config
        manifest.append({"Config": f"{sha(config)}.json", "RepoTags": tags, "Layers": names})
    return members | {"manifest.json": json.dumps(manifest).encode()}


def oci_layout(layer=LAYER):
    """The members that Docker writes from version 25. `layer` is LAYER as it is stored."""
    blobs = {f"blobs/sha256/{sha(each)}": each for each in (config_of(LAYER), layer, b'{"schemaVersion": 2}')}
    config, stored, _ = blobs
    manifest = [{"Config": config, "RepoTags": [GAME], "Layers": [stored], "LayerSources": {}}]
    return blobs | {"index.json": b"{}", "manifest.json": json.dumps(manifest).encode(), "oci-layout": b"{}"}


def plainly_named(name="layer.tar", layer=LAYER):
    """As a script writes it. Docker and containerd load that too."""
    manifest = [{"Config": "config.json", "RepoTags": [GAME], "Layers": [name]}]
    return {name: layer, "config.json": config_of(LAYER), "manifest.json": json.dumps(manifest).encode()}


def tar_of(members):
    """A member that is text is a link."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                tar.addfile(member)
            else:
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def flipped(data, near):
    place = data.index(near)
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


def images_at(*paths):
    return [archive.images for archive in read_archives(paths)]


PLAIN = tar_of(legacy())
ZIPPED = gzip.compress(PLAIN)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(PLAIN, id="legacy"),
        pytest.param(ZIPPED, id="gzip"),
        pytest.param(tar_of(plainly_named()), id="no part named by its digest"),
        pytest.param(tar_of(plainly_named("layer.tar.gz", gzip.compress(LAYER))), id="nor a compressed layer"),
        pytest.param(tar_of(oci_layout()), id="OCI layout"),
        pytest.param(tar_of(oci_layout(gzip.compress(LAYER))), id="OCI layout with compressed layers"),
    ],
)
def test_an_image_has_the_same_id_however_it_was_saved(path, content):
    path.write_bytes(content)

    assert images_at(path) == [{GAME: id_of(LAYER)}]


def test_a_compressed_archive_is_handed_on_as_a_plain_one(path):
    path.write_bytes(ZIPPED)

    with read_archives([path])[0].uncompressed() as stream:
        assert stream.read() == PLAIN


def test_images_may_share_an_archive_and_link_to_one_layer(path):
    members = legacy(([GAME, "localhost/game"], LAYER), (["localhost/other:2"], LAYER, b"more"))
    assert members["1-0/layer.tar"] == "../0-0/layer.tar"
    path.write_bytes(tar_of(members))

    assert images_at(path) == [
        {GAME: id_of(LAYER), "localhost/game:latest": id_of(LAYER), "localhost/other:2": id_of(LAYER, b"more")}
    ]


def test_a_folder_gives_its_archives_and_nothing_else(tmp_path):
    (tmp_path / "a.tar").write_bytes(PLAIN)
    (tmp_path / "B.TAR.GZ").write_bytes(ZIPPED)
    (tmp_path / "._a.tar").write_bytes(b"left by macOS")
    (tmp_path / "SHA256SUMS").touch()
    (tmp_path / "old.tar").mkdir()

    assert [archive.path.name for archive in read_archives([tmp_path])] == ["B.TAR.GZ", "a.tar"]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        pytest.param(b"", "not a tar file", id="empty"),
        pytest.param(b"<html>" * 200, "not a tar file", id="a web page"),
        pytest.param(tar_of({"bin/sh": b""}), "no manifest.json", id="docker export"),
        pytest.param(PLAIN[:1000], "unexpected end", id="cut in a layer"),
        pytest.param(PLAIN[: PLAIN.index(b"manifest.json")], "cut short", id="cut between members"),
        pytest.param(ZIPPED[: len(ZIPPED) // 2], "corrupt", id="gzip cut in half"),
        pytest.param(ZIPPED[:-4], "corrupt", id="gzip cut at the end"),
        pytest.param(ZIPPED[:-8] + bytes(4) + ZIPPED[-4:], "CRC check failed", id="gzip with a wrong checksum"),
        pytest.param(flipped(PLAIN, b"the files"), "layer.tar does not match", id="a bit of a layer"),
        pytest.param(flipped(tar_of(plainly_named()), b"the files"), "does not match", id="a bit of a plain name"),
        pytest.param(tar_of(plainly_named("layer.tgz", gzip.compress(b"other"))), "does not match", id="another layer"),
        pytest.param(flipped(PLAIN, b"rootfs"), "json does not match", id="a bit of the configuration"),
        pytest.param(flipped(tar_of(oci_layout()), b"the files"), "does not match", id="a bit of a blob"),
        pytest.param(flipped(tar_of(oci_layout()), b"schemaV"), "does not match", id="a bit of an OCI manifest"),
        pytest.param(tar_of(dict(list(legacy().items())[1:])), "layer.tar is missing", id="a missing layer"),
        pytest.param(tar_of(legacy() | {"0-0/layer.tar": "../gone"}), "is missing", id="a link to nothing"),
        pytest.param(tar_of(legacy() | {"manifest.json": b"{}"}), "Expected `array`", id="another manifest"),
        pytest.param(
            PLAIN.replace(b'["0-0/layer.tar"]', b"[]".ljust(17)), "lists 0 layers for an image of 1", id="too few"
        ),
        pytest.param(tar_of(legacy((None, LAYER))), "has no name", id="saved by id"),
    ],
)
def test_a_bad_archive_gets_one_line_with_the_cause_and_the_next_step(path, content, complaint):
    path.write_bytes(content)

    with pytest.raises(BadInput, match=f"^[^\n]*{path}.*{complaint}.*docker save.*$"):
        images_at(path)


def test_paths_that_lead_to_no_archive_are_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    complaints = {"gone": "no image archive at", ".": "holds no image archive", "pipe": "a pipe", "x" * 300: "too long"}

    for name, complaint in complaints.items():
        with pytest.raises(BadInput, match=complaint):
            images_at(tmp_path / name)


def test_a_broken_link_in_a_folder_is_not_passed_over(path, tmp_path):
    path.write_bytes(PLAIN)
    (tmp_path / "sdk.tar").symlink_to("gone")

    with pytest.raises(BadInput, match=r"sdk\.tar: No such file"):
        images_at(tmp_path)


def test_two_different_images_of_one_name_are_refused(path, tmp_path):
    path.write_bytes(PLAIN)
    (tmp_path / "old.tar").write_bytes(tar_of(legacy(([GAME], b"older"))))

    with pytest.raises(BadInput, match=rf"game\.tar and .*old\.tar hold different images named {GAME}"):
        images_at(tmp_path)


def test_an_archive_rebuilt_in_place_is_read_again(path):
    path.write_bytes(PLAIN)
    before = path.stat()
    images_at(path)

    # Reproducible builds fix the time, and tar's padding hides a small change of size.
    path.write_bytes(tar_of(legacy(([GAME], b"rebuilt"))))
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.touch()
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert path.stat().st_size == before.st_size
    assert images_at(path) == [{GAME: id_of(b"rebuilt")}]


def test_an_unchanged_archive_is_verified_once(path, monkeypatch):
    path.write_bytes(PLAIN)
    first = images_at(path)
    monkeypatch.delattr(archive_module, "_verified_images")

    assert images_at(path) == first


def test_an_emptied_record_of_an_archive_is_made_again(path):
    path.write_bytes(PLAIN)
    first = images_at(path)
    [record] = Path(os.environ["XDG_CACHE_HOME"]).rglob("images.json")
    record.write_bytes(b"")

    assert images_at(path) == first


@pytest.mark.parametrize("arrow", [True, False], ids=["Arch", "Debian"])
def test_the_loader_is_put_where_programs_ask_for_it(tmp_path, monkeypatch, arrow):
    root, loader, library = tmp_path / "root", tmp_path / "ld.so", tmp_path / "libc.so.6"
    loader.write_text("loader"), library.write_text("library")
    asked = "/lib64/ld-linux-x86-64.so.2" if arrow else str(loader)
    lines = ["linux-vdso.so.1", f"libc.so.6 => {library}", f"{asked} => {loader}" if arrow else asked]
    listing = "/a/program:\n\tlibtk.so => not found\n" + "".join(f"\t{line} (0x00007f)\n" for line in lines)
    monkeypatch.setattr(subprocess, "run", lambda *words, **options: subprocess.CompletedProcess(words, 0, listing))

    add_host_libraries(root, [root / "program"])

    assert [Path(f"{root}{file}").read_text() for file in (asked, library)] == ["loader", "library"]


def test_an_assembled_image_has_an_id_that_only_content_changes(path, tmp_path):
    program = tmp_path / "root/game"
    program.parent.mkdir()

    def assembled(text, mode):
        program.write_text(text)
        program.chmod(mode)
        archive = path.with_stem(f"{text}-{mode}")
        write_archive(archive, GAME, program.parent)
        return images_at(archive)[0][GAME]

    assert assembled("one", 0o700) == assembled("one", 0o775) != assembled("two", 0o700)


def test_assembled_image_lies_on_top_of_its_base(path, tmp_path):
    base = None
    for name in ("lower", "upper"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.txt").touch()
        write_archive(path.with_stem(name), GAME, tmp_path / name, base=base)
        base = path.with_stem(name)

    assert GAME in images_at(base)[0]
    with tarfile.open(base) as tar:
        layers = json.load(tar.extractfile("manifest.json"))[0]["Layers"]
        files = [tarfile.TarFile(fileobj=tar.extractfile(layer)).getnames() for layer in layers]
    assert files == [["lower.txt"], ["upper.txt"]]


@pytest.mark.parametrize(
    ("typed", "full"),
    [
        ("game", "docker.io/library/game:latest"),
        ("game:1.2", "docker.io/library/game:1.2"),
        ("studio/game", "docker.io/studio/game:latest"),
        ("docker.io/game:1", "docker.io/library/game:1"),
        ("index.docker.io/studio/game:1", "docker.io/studio/game:1"),
        ("localhost/game", "localhost/game:latest"),
        ("localhost:5000/game", "localhost:5000/game:latest"),
        ("127.0.0.1/a/b@sha256:00", "127.0.0.1/a/b@sha256:00"),
    ],
)
def test_names_are_spelt_as_a_runtime_spells_them(typed, full):
    assert full_name(typed) == full_name(full) == full
