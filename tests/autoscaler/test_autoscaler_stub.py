import hashlib
import json
import socket
import ssl
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from unittest.mock import Mock

import pytest
import trustme
from rig import eventually

import agonize
from agonize.history.events import Target
from agonize.model.autoscaling.outcome import Outcome
from agonize.model.autoscaling.stub import said
from agonize.record.pod_logs import answer_in
from agonize.shipped import FIXTURES

HOST = "127.0.0.1"
PATIENCE = 30
REVIEW = {
    "request": {"uid": "u1", "status": {"allocatedReplicas": 4}, "annotations": {"a.dev/size": "7", "word": "many"}},
    "response": None,
}


class Stub:
    def __init__(self, folder, *options):
        self.module = folder / "module.wasm"
        command = [sys.executable, "-I", "-S", FIXTURES / "autoscaler" / "stub.py", "--module", self.module]
        self.process = subprocess.Popen([*command, "--host", HOST, "--port", "0", *options], stdout=subprocess.PIPE)
        self.ports = self.printed()["listening"]

    def printed(self):
        return json.loads(self.process.stdout.readline())

    def connect(self, tls=None):
        if tls:
            return closing(HTTPSConnection(HOST, self.ports[1], timeout=PATIENCE, context=tls))
        return closing(HTTPConnection(HOST, self.ports[0], timeout=PATIENCE))

    def ask(self, path, body=None, tls=None):
        with self.connect(tls) as connection:
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None)
            reply = connection.getresponse()
            is_json = reply.headers["Content-Type"] == "application/json"
            return reply.status, json.load(reply) if is_json else reply.read()


@pytest.fixture
def start(tmp_path):
    stubs = []

    def start(*options):
        stubs.append(Stub(tmp_path, *options))
        return stubs[-1]

    yield start
    for stub in stubs:
        stub.process.kill()
        stub.process.communicate()


def test_the_path_chooses_the_replicas(start):
    stub = start()
    wanted = {"/replicas/0": 0, "/buffer/2": 6, "/annotation/a.dev/size": 7, "/slow/0.01/replicas/3": 3}
    for path, replicas in wanted.items():
        response = {"uid": "u1", "scale": True, "replicas": replicas}
        assert stub.ask(path, REVIEW) == (200, {**REVIEW, "response": response})


def test_a_path_can_work_just_once(start):
    stub = start()
    paths = ("/once/replicas/2", "/once/replicas/2", "/once/replicas/3", "/replicas/2")
    assert [stub.ask(path, REVIEW)[0] for path in paths] == [200, 500, 200, 200]


def test_failures_meant_and_unmeant(start):
    stub = start()
    assert [stub.ask(path, REVIEW)[0] for path in ("/fail", "/slow/0/fail")] == [500, 500]
    wanted = {"/garbage": 200, "/other": 404}
    wanted |= dict.fromkeys(["/replicas/x", "/annotation/word", "/annotation/absent", "/slow/-1/fail"], 400)
    for path, status in wanted.items():
        answered, body = stub.ask(path, REVIEW)
        assert (answered, "response" in body) == (status, False), path
    assert stub.ask("/buffer/1", "no review")[0] == 400


def test_hold_declines_to_scale_and_names_a_size_all_the_same(start):
    assert start().ask("/hold", REVIEW)[1]["response"] == {"uid": "u1", "scale": False, "replicas": 7}


def test_each_answer_is_printed_as_the_recorder_reads_it(start):
    stub, target = start(), Target("Pod", "demo", "stub")
    stub.module.write_bytes(b"module")
    for path, body in [("/healthz", None), ("/slow/0.1/replicas/2", REVIEW), ("/module.wasm", None), ("/fail", REVIEW)]:
        stub.ask(path, body)

    slow, download, failure = (answer_in(stub.process.stdout.readline(), target) for _ in range(3))

    assert (slow.path, slow.request, said(slow)) == ("/slow/0.1/replicas/2", REVIEW, Outcome("size", 2))
    assert slow.end - slow.start >= 0.1
    assert (download.request, said(download)) == (None, hashlib.sha256(b"module").hexdigest())
    assert said(failure).kind == "failed"
    assert [answer_in(line, target) for line in (b"Traceback\n", b"[]\n", b'{"listening": []}\n')] == [None] * 3


def test_the_module_is_served_if_there_is_one(start):
    stub = start()
    assert stub.ask("/module.wasm")[0] == 404
    stub.module.write_bytes(b"\0asm\xff")
    assert stub.ask("/module.wasm") == (200, b"\0asm\xff")


def test_requests_are_remembered_with_their_transport(start, tmp_path):
    authority = trustme.CA()
    certificate = authority.issue_cert(HOST)
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "tls.crt")
    certificate.private_key_pem.write_to_path(tmp_path / "tls.key")
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(trusting)
    stub = start("--tls", tmp_path, "--tls-port", "0")

    with pytest.raises(ssl.SSLCertVerificationError):
        stub.ask("/fail", REVIEW, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    with socket.create_connection((HOST, stub.ports[1])):  # a client that never shakes hands
        assert stub.ask("/replicas/1", REVIEW, trusting)[0] == 200
    stub.ask("/module.wasm")
    assert stub.ask("/healthz")[0] == 200

    expected = [
        {"path": "/replicas/1", "body": REVIEW, "tls": True},
        {"path": "/module.wasm", "body": None, "tls": False},
    ]
    assert stub.ask("/requests") == (200, expected)


def test_a_slow_answer_holds_up_neither_others_nor_the_exit(start):
    stub = start()
    with stub.connect() as waiting:
        waiting.request("POST", "/slow/600/fail")
        eventually(lambda: stub.ask("/requests")[1])
        stub.process.terminate()
        assert stub.process.wait(PATIENCE) == 0
        with pytest.raises(ConnectionError):
            waiting.getresponse()


def test_a_scenario_reads_what_the_stub_was_asked(start):
    stub, held = start(), Mock()
    stub.ask("/replicas/1", REVIEW)
    held._served.pod.manifest = {"status": {"podIP": HOST}}
    held._workspace.cluster.connect = lambda *_: socket.create_connection((HOST, stub.ports[0]))

    assert agonize.Stub.requests(held) == [{"path": "/replicas/1", "body": REVIEW, "tls": False}]
