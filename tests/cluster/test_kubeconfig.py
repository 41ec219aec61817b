"""Taking one context from the user's kubeconfig."""

import pytest

from agonize.cluster.existing.access import only_context
from agonize.errors import BadInput

CONFIG = """\
current-context: production
contexts:
- {name: production, context: {cluster: big, user: admin}}
- {name: staging, context: {cluster: small, user: me, namespace: games}}
clusters:
- {name: big, cluster: {server: "https://big.invalid"}}
- {name: small, cluster: {server: "https://small.invalid", certificate-authority: ca.crt}}
users:
- {name: admin, user: {token: SECRET}}
- {name: me, user: {exec: {command: bin/log-in}}}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "config").write_text(CONFIG)
    return tmp_path / "config"


def test_only_the_named_context_is_copied_and_its_paths_hold_anywhere(file):
    copy = only_context("staging", str(file))

    assert "SECRET" not in str(copy)
    assert copy["current-context"] == "staging"
    assert copy["contexts"][0]["context"]["namespace"] == "games"
    [cluster], [user] = copy["clusters"], copy["users"]
    assert cluster["cluster"] == {"server": "https://small.invalid", "certificate-authority": f"{file.parent}/ca.crt"}
    assert user["user"]["exec"]["command"] == f"{file.parent}/bin/log-in"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_saved_on_windows_gives_the_same(file, encoding):
    clean = only_context("staging", str(file))
    file.write_text(CONFIG, encoding=encoding, newline="\r\n")

    assert only_context("staging", str(file)) == clean


def test_first_file_of_the_variable_wins_and_missing_ones_are_passed_over(file, tmp_path, monkeypatch):
    (tmp_path / "first").write_text("users: [{name: me, user: {token: mine}}]")
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/missing:{tmp_path}/first:{file}")

    assert only_context("staging", None)["users"][0]["user"] == {"token": "mine"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CONFIG.replace("name: staging", "name: other"), "no context 'staging'.*Choose from: other, production"),
        (CONFIG.replace("name: small", "name: other"), "names no cluster that has a server"),
        (CONFIG.replace("SECRET", "'SECRET"), r"not valid YAML at line \d+"),
        (CONFIG.replace("{exec:", "{as: guest, exec:"), "impersonates a user"),
        ("", "It has none"),
        ("[SECRET]", "Cannot read the kubeconfig .*: Expected `object`"),
        ("\0", "not text"),
        (None, "There is no kubeconfig at"),
    ],
)
def test_bad_file_is_refused_without_being_quoted(file, content, message):
    file.unlink() if content is None else file.write_text(content)

    with pytest.raises(BadInput, match=message) as refusal:
        only_context("staging", str(file))

    assert "SECRET" not in str(refusal.value)
