import io
import json
import textwrap

import pytest
import yaml
from studio import FLEET

from agonize.errors import BadInput
from agonize.rehearse.documents import SIZE_LIMIT, read_documents

BODY = yaml.safe_load(FLEET)
SAME = {
    "windows": FLEET.replace("\n", "\r\n").encode(),
    "byte-order mark": FLEET.encode("utf-8-sig"),
    "powershell": FLEET.replace("\n", "\r\n").encode("utf-16"),
    "empty documents": f"---\n# Source: a\n---\n{FLEET}---\n\n---\n{{}}\n...\n".encode(),
    "json with tabs": json.dumps(BODY, indent="\t").encode(),
    "list": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [BODY]}).encode(),
    "nulls": FLEET.replace("metadata:", "metadata:\n  creationTimestamp: null\n  labels:").encode(),
    "anchors": FLEET.replace("name: arena\n  n", "name: &name arena\n  n")
    .replace("- name: arena", "- name: *name")
    .encode(),
    "an anchor given twice": FLEET.replace("kind: ", "kind: &it ")
    .replace("name: arena\n  n", "name: &it arena\n  n")
    .replace("- name: arena", "- name: *it")
    .encode(),
    "a key given twice": FLEET.replace("  replicas: 40", "  replicas: 1\n  replicas: 40").encode(),
    "octal": FLEET.replace("40", "0o50").encode(),
    "merges": FLEET.replace("  replicas: 40", "  <<: [{replicas: 40}, {replicas: 1, template: 2}]").encode(),
}
ALIAS_BOMB = f"a0: &a0 [{'x,' * 100}]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def read(folder, content):
    file = folder / "fleet.yaml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_documents([file])


@pytest.mark.parametrize("form", SAME)
def test_every_way_to_save_a_fleet_reads_the_same(tmp_path, form):
    assert [each.body for each in read(tmp_path, SAME[form])] == [BODY]


def test_what_kubernetes_takes_as_text_stays_text(tmp_path):
    [document] = read(tmp_path, "start: 2030-01-01T00:00:00Z\ntime: 1:30\nsign: =\n7777: port")

    assert document.body == {"start": "2030-01-01T00:00:00Z", "time": "1:30", "sign": "=", "7777": "port"}


def test_each_document_knows_its_line_even_in_a_list(tmp_path):
    listed = "kind: List\nitems:\n-\n" + textwrap.indent(FLEET, "  ")

    assert [each.place.rpartition(":")[2] for each in read(tmp_path, f"# ours\n{FLEET}---\n{listed}")] == ["2", "23"]


def test_standard_input_and_folders(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FLEET.encode())))
    for name in ("b.yml", "a.YAML", "README.md", ".a.yaml"):
        (tmp_path / name).write_text(FLEET)

    places = [each.place.removeprefix(f"{tmp_path}/") for each in read_documents(["-", tmp_path])]

    assert places == ["standard input:1", "a.YAML:1", "b.yml:1"]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (FLEET.replace("  replicas", "\treplicas"), r"fleet.yaml:7: this is not valid YAML"),
        (FLEET + FLEET, r"fleet.yaml:18: .*'apiVersion' comes twice"),
        (FLEET.replace("40", "{{ .Values.size }}"), r"fleet.yaml:7: .*`helm template`"),
        (FLEET.replace("40", "*size"), r"fleet.yaml:7: .*undefined alias"),
        (FLEET.replace("40", "!!int many"), r"fleet.yaml:7: .*no int"),
        (FLEET.replace("production", "caf\xe9").encode("cp1252"), r"fleet.yaml:5: this is not UTF-8"),
        (b"#" * (SIZE_LIMIT + 1), "over the limit of 16 MiB"),
        ("[" * 200 + "]" * 200, "over the limit of 100 levels"),
        ("a: &a [*a]", "over the limit of 100 levels"),
        (ALIAS_BOMB, "aliases spelt out"),
    ],
    ids=range(10),
)
def test_refusal_names_the_file_the_line_and_the_cause(tmp_path, content, complaint):
    with pytest.raises(BadInput, match=complaint):
        read(tmp_path, content)


def test_missing_file(tmp_path):
    with pytest.raises(BadInput, match=r"Cannot read .*none\.yaml: No such file"):
        read_documents([tmp_path / "none.yaml"])


@pytest.mark.parametrize("value", ["swordfish: 1", "*swordfish", "[swordfish", "!!int swordfish", "'a' swordfish"])
def test_neither_a_refusal_nor_its_traceback_quotes_a_value(tmp_path, value):
    (file := tmp_path / "keys.yaml").write_text(f"stringData:\n  password: {value}\n")

    with pytest.raises(BadInput, match=r"keys\.yaml:") as refusal:
        read_documents([file])

    assert "swordfish" not in str(refusal.value)
    assert "stringData:\\n  password: " + value not in str(refusal.getrepr(funcargs=True))


@pytest.mark.parametrize(
    ("file", "advice"), [("kustomization.yaml", "`kubectl kustomize`"), ("Chart.yaml", "`helm template`")]
)
def test_a_folder_that_must_be_rendered_is_not_taken_for_its_result(tmp_path, file, advice):
    (tmp_path / "fleet.yaml").write_text(FLEET)
    (tmp_path / file).write_text("replicas: [{name: arena, count: 3}]")

    with pytest.raises(BadInput, match=advice):
        read_documents([tmp_path])
