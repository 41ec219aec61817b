"""The program that runs Locust: alone, as a master or as a worker. It is never imported, since Locust patches all.

Locust's users wait for each answer before they send again, and so would hide a stall. Here one user on each worker
starts every request when it is due.
"""

import locust  # isort: skip

import argparse
import itertools
import logging
import os
import resource
import socket
import time
from typing import Any

import gevent
import msgspec
from gevent.event import Event
from gevent.pool import Pool
from gevent.queue import Queue
from locust import runners
from locust.env import Environment

from agonize.load.messages import PLACEHOLDER, Order, RequestReport, WorkerSetup
from agonize.load.pool import ConnectionPool

_REPORT_EVERY = 0.05
_OPEN_FILES = 10_240  # the most that macOS gives
# Heartbeats come once a second. On a starved machine Locust's own three would take a live worker for lost.
_MISSED_HEARTBEATS = 60


class Matchmaker(locust.User):  # type: ignore[misc]
    inbox = Queue()  # the setup, then lists of orders

    def on_start(self) -> None:
        self._setup = msgspec.json.decode(self.inbox.get(), type=WorkerSetup)
        self._connections = ConnectionPool(self._setup.endpoint)
        self._connections.warm_up(self._setup.warm_connections)
        self._under_way = Pool(self._setup.connections)
        self._reports: list[RequestReport] = []
        self._epoch = time.time() - time.monotonic()
        self._paused, self._next_beat = 0.0, self._now() + _REPORT_EVERY
        self._tell("ready", b"")
        gevent.spawn(self._keep_reporting)

    @locust.task  # type: ignore[untyped-decorator]
    def start_requests_when_due(self) -> None:
        for order in msgspec.json.decode(self.inbox.get(), type=list[Order]):
            if (early := order.due - self._now()) > 0:
                gevent.sleep(early)
            self._under_way.spawn(self._allocate, order)

    def _allocate(self, order: Order) -> None:
        sent, paused = self._now(), self._paused_so_far()
        reply = self._connections.allocate(self._setup.body.replace(PLACEHOLDER.encode(), order.operation.encode()))
        answered, paused = self._now(), self._paused_so_far() - paused
        self._reports.append(RequestReport(order.operation, sent, answered, paused, *reply))

    def _keep_reporting(self) -> None:
        while True:
            gevent.sleep(_REPORT_EVERY)
            self._paused, self._next_beat = self._paused_so_far(), self._now() + _REPORT_EVERY
            if self._reports:
                reports, self._reports = self._reports, []
                self._tell("reports", msgspec.json.encode(reports))

    def _paused_so_far(self) -> float:
        """A worker that misses its own beat would not have read an answer either."""
        return self._paused + max(0.0, self._now() - self._next_beat - _REPORT_EVERY)

    def _tell(self, subject: str, data: bytes) -> None:
        self.environment.runner.send_message(subject, data)

    def _now(self) -> float:
        return self._epoch + time.monotonic()


def take_orders(runner: Any) -> None:
    runner.register_message("orders", lambda msg, **_: Matchmaker.inbox.put(msg.data))


def lead(runner: Any, channel: socket.socket, workers: int) -> None:
    """Pass the harness's orders to the workers in turn, and their reports back."""
    all_ready, readiness, outbox = Event(), itertools.count(1), Queue()
    runner.register_message("ready", lambda **_: next(readiness) == max(workers, 1) and all_ready.set())
    runner.register_message("reports", lambda msg, **_: outbox.put(msg.data))
    while workers and len(runner.clients.ready) < workers:
        gevent.sleep(0.05)
    addresses = [{"client_id": each.id} for each in runner.clients.ready[:workers]] if workers else [{}]
    runner.start(len(addresses), spawn_rate=len(addresses))

    def pass_reports_on() -> None:
        for line in outbox:
            channel.sendall(line + b"\n")

    lines = channel.makefile("rb")
    setup = lines.readline()
    for address in addresses:
        runner.send_message("orders", setup, **address)
    all_ready.wait()
    outbox.put(b"[]")
    gevent.spawn(pass_reports_on)
    for line in lines:
        orders = msgspec.json.decode(line, type=list[msgspec.Raw])
        for number, address in enumerate(addresses):
            runner.send_message("orders", msgspec.json.encode(orders[number :: len(addresses)]), **address)
        addresses.append(addresses.pop(0))  # so that lists of one order take turns too


def die(**details: Any) -> None:
    """Locust and gevent would log the error and go on, with a request never reported."""
    logging.critical("%r", details["exception"], exc_info=details["exception"])
    os._exit(1)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--channel", type=int, help="The descriptor of a socket to the harness. A worker has none.")
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--port", type=int, help="The master's, on 127.0.0.1.")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES), hard))
    gevent.get_hub().handle_error = lambda _, kind, error, trace: die(exception=error)
    runners.HEARTBEAT_LIVENESS = _MISSED_HEARTBEATS  # Locust has no option for it
    environment = Environment(user_classes=[Matchmaker])
    environment.events.user_error.add_listener(die)
    if options.channel is None:
        runner = environment.create_worker_runner("127.0.0.1", options.port)
        take_orders(runner)
        runner.greenlet.join()
        return
    if options.workers:
        runner = environment.create_master_runner("127.0.0.1", options.port)
    else:
        runner = environment.create_local_runner()
        take_orders(runner)
    lead(runner, socket.socket(fileno=options.channel), options.workers)
    runner.quit()


if __name__ == "__main__":
    main()
