import ssl
import tempfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import quote

import pytest
import trustme
from allocator_rig import CLIENT, NODE, SERVER_CA, SERVICE, Mock, framed, secret
from google.protobuf import json_format

from agonize.cluster.kube import Home
from agonize.errors import Unsupported
from agonize.scenario.allocation import Allocator
from agonize.scenario.allocator.messages import Response

UNKNOWN = {"state": "Unknown", "gameServerName": "", "source": ""}
NO_MATCH = "there is no available GameServer to allocate"


@pytest.fixture(params=["grpc", "rest"])
def protocol(request):
    return request.param


@pytest.fixture
def switches():
    return ()


@pytest.fixture
def mock(protocol, switches):
    mock = Mock(protocol, *switches)
    succeed(mock, {"gameServerName": "one"})
    yield mock
    mock.stop()


@pytest.fixture
def allocate(mock, protocol):
    allocator = Allocator(mock, mock, SimpleNamespace(home=Home(), game_namespace="games"))
    return lambda certificate="trusted", **spec: allocator.allocate(protocol, "ns", spec, certificate)


def succeed(mock, response):
    payload = json_format.ParseDict(response, Response(), ignore_unknown_fields=True).SerializeToString()
    mock.reply = ({"grpc-status": "0"}, framed(payload)) if mock.protocol == "grpc" else (200, response)


def test_both_protocols_give_the_status_that_kubernetes_would(mock, allocate, protocol):
    alike = {
        "gameServerName": "one",
        "ports": [{"name": "game", "port": 7001}],
        "address": NODE,
        "addresses": [{"type": "InternalIP", "address": NODE}],
        "nodeName": "node",
        "source": "local",
        "metadata": {"labels": {"mode": "duel"}},
    }
    counters, lists = {"rooms": {"count": "0", "capacity": str(2**63 - 1)}}, {"players": {"capacity": "4"}}
    succeed(mock, {**alike, "counters": counters, "lists": lists, "fromANewerAgones": 1})
    status = {
        **alike,
        "state": "Allocated",
        "counters": {"rooms": {"count": 0, "capacity": 2**63 - 1}},
        "lists": {"players": {"values": [], "capacity": 4}},
    }
    assert allocate(scheduling="Distributed") == ({"grpc": "OK", "rest": "200"}[protocol], status, "")
    sent = {
        "grpc": ("/allocation.AllocationService/Allocate", b"\0\0\0\0\x06\x0a\x02ns\x28\x01"),
        "rest": ("/gameserverallocation", {"namespace": "ns", "scheduling": "Distributed"}),
    }
    assert mock.requests == [sent[protocol]]
    assert mock.dialled == [(NODE, 30443, "TCP")]


@pytest.mark.parametrize(
    ("number", "name", "http", "message", "state"),
    [
        (8, "RESOURCE_EXHAUSTED", 429, NO_MATCH, "UnAllocated"),
        (14, "UNAVAILABLE", 503, NO_MATCH, "UnAllocated"),
        (10, "ABORTED", 409, "too many", "Contention"),
        (422, "422", 500, 'invalid: "é" is 100% wrong', "Invalid"),
        (2, "UNKNOWN", 500, "the write failed", "Unknown"),
        (13, "INTERNAL", 500, "the processor's write failed", "Unknown"),
        (4, "DEADLINE_EXCEEDED", 504, "no processor answered", "Unknown"),
    ],
)
def test_refusals(mock, allocate, protocol, number, name, http, message, state):
    code, mock.reply = {
        "grpc": (name, ({"grpc-status": str(number), "grpc-message": quote(message)}, b"")),
        "rest": (str(http), (http, {"code": number, "message": message, "details": []})),
    }[protocol]
    assert allocate() == (code, {**UNKNOWN, "state": state}, message)
    assert len(mock.requests) == 1


@pytest.mark.parametrize(
    ("protocol", "reply", "code"),
    [
        ("grpc", None, ""),
        ("grpc", ({"server": "a proxy"}, b""), ""),
        ("grpc", ({"grpc-status": "0"}, b""), "OK"),
        ("grpc", ({"grpc-status": "0"}, framed(b"")), "OK"),
        ("grpc", ({"grpc-status": "0"}, framed(b"\xff")), "OK"),
        ("grpc", ({"grpc-status": "0"}, framed(b"\x12\x03one\x22\x01a")[:-3]), "OK"),
        ("rest", None, ""),
        ("rest", b"no HTTP\r\n\r\n", ""),
        ("rest", b"HTTP/1.1 200 OK\r\nContent-", ""),
        ("rest", b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"gameServerName": "one"}', ""),
        ("rest", b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n19\r\n{"gameServerName": "one"}\r\n', ""),
        ("rest", (200, b"<html>"), "200"),
        ("rest", (200, []), "200"),
        ("rest", (200, {}), "200"),
        ("rest", (429, b"a proxy's complaint"), "429"),
    ],
)
def test_a_missing_or_senseless_reply_is_unknown_and_not_retried(mock, allocate, reply, code):
    mock.reply = reply
    answer = allocate()
    assert (answer.code, answer.status) == (code, UNKNOWN)
    assert answer.message
    assert len(mock.dialled) == 1


@pytest.mark.parametrize("protocol", ["rest"])
@pytest.mark.parametrize(
    "reply",
    [
        b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n19\r\n{"gameServerName": "one"}\r\n0\r\n\r\n',
        b'HTTP/1.0 200 OK\r\n\r\n{"gameServerName": "one"}',
    ],
    ids=["in chunks", "until the connection closes"],
)
def test_a_reply_with_no_length(mock, allocate, reply):
    mock.reply = reply
    assert allocate().outcome == "ok"


def test_silence_ends_at_the_deadline(mock, allocate, monkeypatch):
    monkeypatch.setattr("agonize.scenario.allocation.DEADLINE", 0.2)
    mock.speaking.clear()
    answer = allocate()
    assert (answer.code, answer.status) == ("", UNKNOWN)
    assert "timed out" in answer.message


def test_messages_larger_than_a_flow_control_window(mock, allocate):
    metadata = {"annotations": {"big": "x" * 200_000}}
    succeed(mock, {"gameServerName": "one", "metadata": metadata})
    assert allocate(metadata=metadata).status["metadata"] == metadata
    assert "x" * 200_000 in str(mock.requests)


def test_many_threads(mock, allocate):
    with ThreadPoolExecutor(8) as threads:
        states = list(threads.map(lambda _: allocate().status["state"], range(16)))
    assert states == ["Allocated"] * 16
    assert len(mock.requests) == 16


@pytest.mark.parametrize("switches", [["DISABLE_MTLS"], ["DISABLE_MTLS", "DISABLE_TLS"]])
def test_secrets_that_are_switched_off_are_not_needed(allocate):
    assert allocate().status["state"] == "Allocated"


def test_a_server_of_another_authority_is_told_nothing(mock, allocate):
    mock.objects[SERVER_CA] = secret({"tls-ca.crt": trustme.CA().cert_pem})
    assert "CERTIFICATE_VERIFY_FAILED" in allocate().message
    assert mock.requests == []


@pytest.mark.parametrize("certificate", ["untrusted", "none"])
def test_a_client_that_is_not_trusted_gets_no_reply(mock, allocate, certificate):
    assert (allocate(certificate).code, mock.requests, len(mock.dialled)) == ("", [], 1)
    assert allocate().outcome == "ok"


@pytest.mark.parametrize("certificate", ["untrusted", "none"])
def test_a_service_that_lets_anybody_in_answers(mock, allocate, certificate):
    mock.tls.verify_mode = ssl.CERT_NONE
    assert allocate(certificate).outcome == "ok"


@pytest.mark.parametrize("switches", [["DISABLE_MTLS"], ["DISABLE_MTLS", "DISABLE_TLS"]])
def test_without_mtls_there_is_no_certificate_to_choose(mock, allocate):
    with pytest.raises(Unsupported):
        allocate("none")
    assert mock.dialled == []


@pytest.mark.parametrize(("spec", "certificate"), [({"metaPatch": {}}, "trusted"), ({}, "none")])
def test_kubernetes_is_not_asked_for_what_only_the_service_has(spec, certificate):
    with pytest.raises(ValueError, match="Only the allocator service"):
        Allocator(None, None, None).allocate("kubernetes", "ns", spec, certificate)


def test_new_certificates_are_read_after_a_failure(mock, allocate):
    allocate()
    mock.issue_certificates()
    assert [allocate().status["state"] for _ in range(2)] == ["Unknown", "Allocated"]


def test_the_key_is_left_in_no_file(allocate, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert allocate().status["state"] == "Allocated"
    assert list(tmp_path.iterdir()) == []


def test_each_protocol_may_have_its_own_port(mock, allocate, protocol):
    mock.objects[SERVICE] = {"spec": {"ports": [{"nodePort": 1}, {"nodePort": 2}]}}
    allocate()
    assert mock.dialled == [(NODE, {"rest": 1, "grpc": 2}[protocol], "TCP")]


@pytest.mark.parametrize(
    ("path", "broken", "complaint"),
    [
        (SERVICE, {"spec": {"ports": [{"port": 443}]}}, "serviceType=NodePort"),
        (CLIENT, {"data": {"tls.crt": "eA=="}}, "games/allocator-client.default has no tls.key"),
        (CLIENT, {"data": {"tls.crt": "eA==", "tls.key": "eA=="}}, "SSLError"),
    ],
)
def test_no_way_to_the_service_is_explained(mock, allocate, path, broken, complaint):
    mock.objects[path] = broken
    assert complaint in allocate().message
    assert mock.dialled == []
