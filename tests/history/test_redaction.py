import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agonize.history import concealed
from agonize.history.concealed import CONCEALED, Place
from agonize.history.redact import conceal_environment, redact_bytes, redact_text, redacted_json
from agonize.install.helm_settings import conceal_settings, only_harmless
from agonize.report.terminal import LONGEST_LINE, printable

PASSWORD = 'Harbour"p4ss\\w0rd <é&>/+ Lantern'
SPELLINGS = {
    "plain": str,
    "json": json.dumps,
    "json in utf-8": lambda text: json.dumps(text, ensure_ascii=False),
    "json in json": lambda text: json.dumps(json.dumps(text)),
    "go's json": lambda text: json.dumps(text).replace("<", "\\u003c").replace("&", "\\u0026"),
    "php's json": lambda text: json.dumps(text).replace("/", "\\/"),
    "python": repr,
    "python's bytes": lambda text: repr(text.encode()),
    "url": quote,
    "form": quote_plus,
    "url in url": lambda text: quote(quote(text, safe="")),
    "html": html.escape,
}


def recorded(event):
    return json.loads(redacted_json(event))


def container(**fields):
    return {
        "type": "fleet",
        "object": {"metadata": {"name": "night-lobby"}, "containers": [{"name": "game", **fields}]},
    }


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_secret_is_masked_however_it_is_escaped(spell):
    CONCEALED.add_secrets([PASSWORD.encode()])

    assert redact_text(f"login {spell(PASSWORD)} failed") == f"login {spell('REDACTED')} failed"


@given(st.text(min_size=1), st.sampled_from(list(SPELLINGS.values())))
def test_any_secret_is(middle, spell):
    CONCEALED.__init__()
    CONCEALED.add_secrets([(secret := f"Harbour{middle}Lantern").encode()])

    assert "Harbour" not in redact_text(spell(secret))


@pytest.mark.parametrize("before", ["", "u:", "us:", "use:"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, bytes.hex])
def test_a_secret_is_masked_in_base64_wherever_it_begins(before, encode):
    CONCEALED.add_secrets([PASSWORD.encode()])
    encoded = encode(f"{before}{PASSWORD}!".encode())

    masked = redact_text(encoded if isinstance(encoded, str) else encoded.decode())

    assert "REDACTED" in masked
    assert len(masked) <= len("REDACTED") + 10


@pytest.mark.parametrize(
    "file",
    [
        '{"user": "game", "password": "tin-whistle"}',
        "db:\n  password: tin-whistle\n",
        "USER=game\nexport PASSWORD='tin-whistle'",
        "postgres://game:tin-whistle@db:5432/scores",
        "BEGIN KEY\r\n  tin-whistle\r\n",
    ],
)
def test_one_field_or_line_of_a_secret_is_masked_and_its_keys_are_not(file):
    CONCEALED.add_secrets([file.encode()])

    assert redact_text("bad password tin-whistle") == "bad password REDACTED"


def test_the_ends_of_a_secret_that_was_cut_short_are_masked():
    CONCEALED.add_secrets([b"Harbour-0123456789-Lantern"])

    assert redact_text("assert 'Harbour-01...89-Lantern' == ''") == "assert 'REDACTED...REDACTED' == ''"


def test_a_short_secret_is_masked_only_as_a_word_of_the_games():
    CONCEALED.add_secrets([b"pin"])

    assert redact_bytes(b'\xff "pin"\\npin ping spin', Place.GAME_OUTPUT) == b'\xff "REDACTED"\\nREDACTED ping spin'
    assert redact_text("pin the version") == "pin the version"
    assert recorded({"terminated": {"exitCode": 1, "message": "bad pin"}})["terminated"]["message"] == "bad REDACTED"


def test_copies_of_a_secret_are_masked_and_templates_that_differ_in_one_still_differ():
    CONCEALED.add_secrets([b"swordfish", b"Token_17", b"Token_18", b"pin"])
    copies = {"args": ["--key=swordfish", "--code=pin"], "annotations": {"a": "swordfish"}, "labels": {"b": "Token_17"}}

    line = redacted_json(container(**copies)).decode()

    assert [word for word in ("swordfish", "=pin", "Token_17") if word in line] == []
    assert recorded(container(args=["Token_17"])) != recorded(container(args=["Token_18"]))


def test_a_secret_that_is_also_a_name_or_a_state_spoils_neither_the_history_nor_the_report():
    CONCEALED.add_secrets([b"night-lobby", b"Unhealthy", b"123456", b"agones"], names="night-lobby")
    event = {"name": "night-lobby", "state": "Unhealthy", "resourceVersion": "123456"}

    assert recorded(event) == event
    assert redact_text("night-lobby-x7: run --agones=a/agones") == "night-lobby-x7: run --agones=a/agones"
    assert redact_text("user night-lobby", Place.GAME_OUTPUT) == "user REDACTED"


def test_an_environment_value_is_masked_in_all_later_text():
    event = recorded(container(env=env(KEY="sk-live-42", FLEET="night-lobby", MODE="ranked"), args=["-k=sk-live-42"]))

    assert "sk-live-42" not in json.dumps(event)
    assert recorded({"error": "bad sk-live-42"}) == {"error": "bad REDACTED"}
    assert redact_text("night-lobby is ranked") == "night-lobby is ranked"
    assert redact_text("mode ranked", Place.GAME_OUTPUT) == "mode REDACTED"


def test_learning_an_environment_value_does_not_change_how_another_object_is_recorded():
    other = container(args=["--map=de_dust2"], labels={"map": "de_dust2"}, annotations={"map": "de_dust2"})
    before = recorded(other)

    conceal_environment(container(env=env(MAP="de_dust2")))

    assert recorded(other) == before


def test_only_the_latest_environment_values_are_kept(monkeypatch):
    monkeypatch.setattr(concealed, "ENVIRONMENT_VALUES_KEPT", 2)
    for value in ("match-1", "match-2", "match-1", "match-3"):
        conceal_environment(container(env=env(ID=value)))

    assert redact_text("match-1 match-2 match-3") == "REDACTED match-2 REDACTED"


DUMP = json.dumps({"env": env(A='theirs",}\\"x', B="theirs"), "image": "kept"}, separators=(",", ":"))


@pytest.mark.parametrize(
    "dump",
    [
        DUMP,
        json.dumps(DUMP),
        json.dumps(json.dumps(DUMP)),
        str({"env": env(A="theirs", B="it's theirs"), "image": "kept"}),
        "Env:[{Name:A Value:theirs too ValueFrom:nil}] Image:kept",
        "Env:[]EnvVar{EnvVar{Name:A,Value:theirs,ValueFrom:nil,},},Image:kept",
        'kept Env:[]v1.EnvVar{v1.EnvVar{Name:"A", Value:"theirs and cut sh',
    ],
)
def test_environment_values_that_were_never_seen_are_masked_in_a_dump(dump):
    for shown in (
        redact_text(dump),
        recorded({"message": dump})["message"],
        str(recorded({"annotations": {"a": dump}})),
    ):
        assert ("theirs" in shown, "kept" in shown) == (False, True)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("agones.metrics.apiKey=abc", "agones.metrics.apiKey=REDACTED"),
        (r"a.b=x\,y=z,agones.image.tag=dev", "a.b=REDACTED,agones.image.tag=dev"),
        ("a={x,y},gameservers.namespaces={p,q}", "a=REDACTED,gameservers.namespaces={p,q}"),
        ("a=b=c,rest-of-it", "a=REDACTED,REDACTED"),
        ("my.agones.image.tag=x,pin=1234", "my.agones.image.tag=REDACTED,pin=REDACTED"),
        ("agones.ping.install=false,agones.controller.replicas=2,a=", None),
    ],
)
def test_only_harmless_helm_values_are_shown(given, shown):
    assert only_harmless(given) == (shown or given)


def test_a_hidden_helm_value_is_masked_where_helm_quotes_it():
    conceal_settings([r"agones.image.tag=build-17,a.key=k3y\,part,b={first-1,second-2}"])

    assert redact_text("build-17 k3y,part second-2") == "build-17 REDACTED REDACTED"


def test_printed_text_does_nothing_to_a_terminal_and_has_no_endless_line():
    first, second = printable("\x1b]0;title\x07\x9b2J\r\n" + "x" * 270_000).split("\n")

    assert first == r"\x1b]0;title\x07\x9b2J"
    assert (len(second) <= LONGEST_LINE, second.endswith("more characters)")) == (True, True)


@pytest.mark.parametrize("secret", ["9f86d081884c7d659a2feaa0c55ad015", "123e4567-e89b-12d3-a456-426614174000"])
def test_a_long_secret_is_no_name_whatever_its_characters(secret):
    CONCEALED.add_secrets([secret.encode()])

    assert secret not in str(recorded({"labels": {"token": secret}, "values": [secret], "workingDir": f"/{secret}"}))


@pytest.mark.parametrize("secret", ["4821", "hunter2secret"])
def test_a_secret_that_a_game_sets_as_an_annotation_is_masked_alike_in_the_call_and_the_object(secret):
    CONCEALED.add_secrets([secret.encode()])

    call = recorded({"type": "sdk", "path": "/metadata/annotation", "body": {"key": "pin", "value": secret}})
    stored = recorded({"annotations": {"agones.dev/sdk-pin": secret}})

    assert call["body"]["value"] == stored["annotations"]["agones.dev/sdk-pin"] != secret


@pytest.mark.parametrize("line", ["bad header {Name:X-Team Value:red}", 'cut {"name":"a","value":"red'])
def test_a_dump_that_never_ends_costs_only_its_line(line):
    assert redact_text(f"{line}\ninvalid").endswith("REDACTED\ninvalid")


@pytest.mark.parametrize("length", [64, 78, 121])
@pytest.mark.parametrize("ending", [b"", b"\n"])
def test_a_secret_is_masked_in_wrapped_base64(length, ending):
    secret = bytes(33 + each * 7 % 90 for each in range(length))
    CONCEALED.add_secrets([secret])

    lines = map(redact_bytes, base64.encodebytes(secret + ending).splitlines())

    assert max(len(line.replace(b"REDACTED", b"")) for line in lines) <= 9


def test_a_secret_is_masked_in_base64_of_json():
    CONCEALED.add_secrets([PASSWORD.encode()])

    assert "REDACTED" in redact_text(base64.b64encode(json.dumps({"password": PASSWORD}).encode()).decode())


@pytest.mark.parametrize("line", [r"\u003c4821\u003e", "pin%3d4821"])
def test_a_short_secret_is_a_word_after_an_escape(line):
    CONCEALED.add_secrets([b"4821"])

    assert "4821" not in redact_text(line, Place.GAME_OUTPUT)


@pytest.mark.parametrize("value", ["correcthorsebatterystaple", "1234567890123"])
def test_a_long_helm_value_is_no_ordinary_word(value):
    conceal_settings([f"agones.metrics.apiKey={value}"])

    assert redact_text(f"cannot use {value}") == "cannot use REDACTED"


def test_an_environment_value_is_masked_in_another_containers_arguments():
    pod = {"containers": [{"env": env(KEY="Lantern-0123")}], "initContainers": [{"args": ["--key=Lantern-0123"]}]}

    assert "Lantern" not in str(recorded(pod))
