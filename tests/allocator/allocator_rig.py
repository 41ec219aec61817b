"""A mock allocator on loopback, and the cluster that leads to it."""

import json
import socket
import socketserver
import ssl
import struct
import threading
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import h2.events
import trustme
from h2.config import H2Configuration
from h2.connection import H2Connection

from agonize.cluster.kube import ApiError

NODE = "10.0.0.2"
SYSTEM = "/api/v1/namespaces/agones-system"
SERVICE = f"{SYSTEM}/services/agones-allocator"
SERVER_CA = f"{SYSTEM}/secrets/allocator-tls-ca"
CLIENT = "/api/v1/namespaces/games/secrets/allocator-client.default"


def secret(files):
    return {"data": {name: b64encode(blob.bytes()).decode() for name, blob in files.items()}}


def node(address, ready):
    addresses = [{"type": "Hostname", "address": "node"}, {"type": "InternalIP", "address": address}]
    return {"status": {"conditions": [{"type": "Ready", "status": ready}], "addresses": addresses}}


def framed(payload):
    return struct.pack(">?I", False, len(payload)) + payload


class RestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if reply := self.server.take(self.path, body):
            if isinstance(reply, bytes):  # the whole response, as it is
                self.wfile.write(reply)
                return
            status, body = reply
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


def serve_grpc(connection, mock):
    http2 = H2Connection(H2Configuration(client_side=False, header_encoding="utf-8"))
    http2.initiate_connection()
    body = unsent = b""
    trailers = None
    while received := connection.recv(65536):
        for event in http2.receive_data(received):
            if isinstance(event, h2.events.RequestReceived):
                path, stream, body = dict(event.headers)[":path"], event.stream_id, b""
            elif isinstance(event, h2.events.DataReceived):
                body += event.data
                http2.acknowledge_received_data(event.flow_controlled_length, stream)
            elif isinstance(event, h2.events.StreamEnded):
                if not (reply := mock.take(path, body)):
                    return
                trailers, unsent = reply
                http2.send_headers(stream, [(":status", "200"), *(() if unsent else trailers.items())], not unsent)
        while unsent and (room := min(http2.local_flow_control_window(stream), http2.max_outbound_frame_size)):
            http2.send_data(stream, unsent[:room])
            if not (unsent := unsent[room:]):
                http2.send_headers(stream, list(trailers.items()), end_stream=True)
        connection.sendall(http2.data_to_send())


class Mock(socketserver.ThreadingTCPServer):
    """Also plays the Cluster and the Kube. Each request gets `reply`; None hangs up."""

    request_queue_size = 64

    def __init__(self, protocol, *switches):
        super().__init__(("127.0.0.1", 0), None)
        self.protocol = protocol
        self.switches = switches
        self.reply = None
        self.requests = []
        self.dialled = []
        self.speaking = threading.Event()
        self.speaking.set()
        container = {"env": [{"name": name, "value": "true"} for name in switches]}
        self.objects = {
            SERVICE: {"spec": {"ports": [{"nodePort": 30443}]}},
            "/apis/apps/v1/namespaces/agones-system/deployments/agones-allocator": {
                "spec": {"template": {"spec": {"containers": [container]}}}
            },
        }
        self.issue_certificates()
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def issue_certificates(self):
        server_ca, client_ca = trustme.CA(), trustme.CA()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.set_alpn_protocols(["h2", "http/1.1"])
        server_ca.issue_cert("another-name.invalid").configure_cert(self.tls)
        if "DISABLE_TLS" not in self.switches:
            self.objects[SERVER_CA] = secret({"tls-ca.crt": server_ca.cert_pem})
        if "DISABLE_MTLS" not in self.switches:
            self.tls.verify_mode = ssl.CERT_REQUIRED
            client_ca.configure_trust(self.tls)
            client = client_ca.issue_cert("client.invalid")
            self.objects[CLIENT] = secret({"tls.crt": client.cert_chain_pems[0], "tls.key": client.private_key_pem})

    def stop(self):
        self.speaking.set()
        self.shutdown()
        self.server_close()

    def take(self, path, body):
        self.requests.append((path, body))
        self.speaking.wait()
        return self.reply

    def finish_request(self, request, address):
        plain = "DISABLE_TLS" in self.switches
        with suppress(OSError), request if plain else self.tls.wrap_socket(request, server_side=True) as connection:
            if self.protocol == "grpc" if plain else connection.selected_alpn_protocol() == "h2":
                serve_grpc(connection, self)
            else:
                RestHandler(connection, address, self)

    def connect(self, address, port, transport, timeout):
        self.dialled.append((address, port, transport))
        return socket.create_connection(self.server_address, timeout)

    def get(self, path):
        if path not in self.objects:
            raise ApiError(404, f"{path} not found")
        return self.objects[path]

    def items(self, path, **query):
        return [node("10.0.0.1", "Unknown"), node(NODE, "True")]
