"""A plain HTTP server on loopback that grants every allocation at once, or after one stall. It prints its port."""

import asyncio
import itertools
import json
import re
import sys
import time

_OPERATION = re.compile(rb"load\d+-\d+")


async def serve(stall_at: int, stall: float) -> None:
    numbers = itertools.count(1)

    class Granting(asyncio.Protocol):
        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            assert isinstance(transport, asyncio.Transport)
            self._write, self._request = transport.write, b""

        def data_received(self, data: bytes) -> None:
            self._request += data
            if self._request.endswith(b"}") and (operation := _OPERATION.search(self._request)):
                number, self._request = next(numbers), b""
                if number == stall_at:
                    time.sleep(stall)  # the whole server, as in a pause for garbage collection
                status = {
                    "state": "Allocated",
                    "gameServerName": f"server-{number}",
                    "address": "127.0.0.1",
                    "nodeName": "node",
                    "ports": [{"name": "game", "port": 7000}],
                    "metadata": {"annotations": {"agonize.dev/operation": operation[0].decode()}},
                }
                body = json.dumps({"status": status}).encode()
                self._write(b"HTTP/1.1 201 Created\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))

    server = await asyncio.get_running_loop().create_server(Granting, "127.0.0.1", backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2])))
