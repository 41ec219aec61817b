import pytest

from agonize.history import redact


@pytest.fixture(autouse=True)
def concealed(monkeypatch):
    monkeypatch.setattr(redact, "_concealed", [])
    redact.conceal([b"swordfish", b"swordfish-2", b"BEGIN KEY\r\n  line-of-key\n", b"on"])


def test_each_line_of_a_value_is_kept_out_of_a_log_unless_it_is_short():
    assert redact.scrubbed(b"on: swordfish-2 line-of-key") == b"on: REDACTED REDACTED"


def test_a_history_keeps_names_and_loses_what_messages_quote():
    event = {"name": "swordfish", "status": [{"message": "bad login swordfish"}], "error": "swordfish"}

    assert redact.redacted_json(event) == (
        b'{"name":"swordfish","status":[{"message":"bad login REDACTED"}],"error":"REDACTED"}'
    )
