import json
import shutil
import tarfile

import pytest

from agonize.errors import BadInput, Unavailable
from agonize.install import chart as chart_module
from agonize.install.chart import find_chart
from agonize.settings import Settings


@pytest.fixture
def find(progress):
    return lambda path: find_chart(str(path), Settings.chart_repo, progress)


@pytest.fixture
def packed(chart):
    archive = chart.with_name("agones-9.1.0.tgz")
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(chart, "agones")
    return archive


@pytest.fixture
def repository(site, packed):
    entry = {"apiVersion": "v2", "name": "agones", "version": "9.1.0", "urls": [packed.name]}
    site.files["/index.yaml"] = json.dumps({"apiVersion": "v1", "entries": {"agones": [entry]}}).encode()
    site.files[f"/{packed.name}"] = packed.read_bytes()
    return f"http://{site.address}"


def test_a_folder_and_its_archive_are_the_same_chart(find, chart, packed):
    found = find(chart)

    assert (found.name, found.version, found.released) == ("agones", "9.1.0", False)
    assert found.default_gates == {"Lanterns": True, "Moats": False, "Turrets": False}
    assert find(packed).digest == found.digest


def test_the_digest_follows_content_and_names_but_not_times(find, chart):
    first = find(chart).digest
    (chart / "values.yaml").touch()
    assert find(chart).digest == first

    (chart / "values.yaml").write_text("{}")
    second = find(chart).digest
    (chart / "templates/all.yaml").rename(chart / "templates/other.yaml")
    assert len({first, second, find(chart).digest}) == 3


def test_the_digest_covers_a_linked_folder(find, chart, tmp_path):
    (chart / "templates").symlink_to((chart / "templates").rename(tmp_path / "shared"))
    before = find(chart).digest

    (tmp_path / "shared/all.yaml").write_text("")

    assert find(chart).digest != before


def test_a_version_that_looks_like_a_number_keeps_its_digits(find, chart):
    (chart / "Chart.yaml").write_bytes(b"\xef\xbb\xbfname: agones\r\nversion: 1.60.0\r\nappVersion: 1.60\r\n")

    assert find(chart).version == "1.60"


@pytest.mark.parametrize(("name", "complaint"), [("nothing", "There is no chart at"), ("x" * 300, "name too long")])
def test_a_path_that_leads_nowhere_is_refused(find, tmp_path, name, complaint):
    with pytest.raises(BadInput, match=f"{complaint}.*Give --agones"):
        find(tmp_path / name)


def test_a_folder_that_is_no_chart_is_refused(find, tmp_path):
    with pytest.raises(BadInput, match=r"no Chart\.yaml\. Give --agones"):
        find(tmp_path)


def test_a_source_tree_is_answered_with_the_place_of_its_chart(find, chart, tmp_path):
    inner = shutil.copytree(chart, tmp_path / "tree/install/helm/agones")

    with pytest.raises(BadInput, match=f"Try --agones {inner}"):
        find(tmp_path / "tree")


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data: b"", id="empty"),
        pytest.param(lambda data: b"<html>Not found</html>", id="a web page"),
        pytest.param(lambda data: data[: len(data) // 2], id="cut in half"),
        pytest.param(lambda data: data[:-4], id="cut at the end"),
        pytest.param(lambda data: data[:200] + bytes(20) + data[220:], id="overwritten"),
        pytest.param(lambda data: data[:-8] + bytes(4) + data[-4:], id="a wrong checksum"),
    ],
)
def test_a_damaged_archive_is_refused(find, packed, damage):
    packed.write_bytes(damage(packed.read_bytes()))

    with pytest.raises(BadInput, match=r"damaged, or is not a \.tgz archive.*Give --agones"):
        find(packed)


def test_a_chart_over_the_limit_is_refused(find, chart, packed, monkeypatch):
    monkeypatch.setattr(chart_module, "_SIZE_LIMIT", 500)

    for path in (chart, packed):
        with pytest.raises(BadInput, match="over the limit"):
            find(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Chart.yaml", "name: [agones"),
        ("Chart.yaml", "- agones"),
        ("Chart.yaml", "name: agones"),
        ("defaultfeaturegates.yaml", "Moats: maybe"),
    ],
)
def test_a_wrong_file_of_the_chart_is_named(find, chart, name, text):
    (chart / name).write_text(text)

    with pytest.raises(BadInput, match=f"(?s){name} of the chart .*Mend that file"):
        find(chart)


def test_a_release_is_downloaded_once(build, repository, site):
    built = build(agones="9.1.0", chart_repo=repository)
    site.files.clear()

    assert (built.chart.version, built.chart.released) == ("9.1.0", True)
    assert build(agones="v9.1.0", chart_repo=repository) == built


def test_an_unknown_release_is_bad_input(repository, progress):
    with pytest.raises(BadInput, match=r"has no Agones 9\.2\.0\. Give --agones"):
        find_chart("9.2.0", repository, progress)


def test_an_unreachable_repository_is_named(closed_address, progress):
    with pytest.raises(Unavailable, match=f"(?s)from http://{closed_address}: .*refused.*Check the network"):
        find_chart("9.1.0", f"http://{closed_address}", progress)


def test_a_repository_that_is_no_url_is_bad_input(closed_address, progress):
    with pytest.raises(BadInput, match="Give --chart-repo a URL"):
        find_chart("9.1.0", closed_address, progress)


def test_a_spoilt_download_is_not_kept(repository, site, packed, progress):
    site.files[f"/{packed.name}"] = b"<html>Please log in</html>"
    with pytest.raises(Unavailable, match="is no whole chart"):
        find_chart("9.1.0", repository, progress)

    site.files[f"/{packed.name}"] = packed.read_bytes()
    assert find_chart("9.1.0", repository, progress).version == "9.1.0"
