"""A bare asyncio client that records nothing. It reads an endpoint, and prints its allocations a second."""

import asyncio
import re
import sys
import time

import msgspec

from agonize.cluster.endpoint import Endpoint, tls_context

_BODY = '{"apiVersion":"allocation.agones.dev/v1","kind":"GameServerAllocation","spec":{"selectors":[{}]}}'


async def main(endpoint: Endpoint, requests: int, in_flight: int) -> None:
    request = (
        f"POST {endpoint.path} HTTP/1.1\r\nHost: {endpoint.host}\r\nAuthorization: Bearer {endpoint.token}\r\n"
        f"Content-Type: application/json\r\nAccept: application/json\r\nContent-Length: {len(_BODY)}\r\n\r\n{_BODY}"
    ).encode()
    tls, left = tls_context(endpoint.tls, http2=False) if endpoint.tls else None, iter(range(requests))

    async def allocate(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> int:
        allocated = 0
        for _ in left:
            writer.write(request)
            length = re.search(rb"Content-Length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            body = await (reader.readexactly(int(length[1])) if length else reader.readuntil(b"\r\n0\r\n\r\n"))
            allocated += b'"state":"Allocated"' in body
        return allocated

    lines = [await asyncio.open_connection(endpoint.host, endpoint.port, ssl=tls) for _ in range(in_flight)]
    began = time.monotonic()
    allocated = sum(await asyncio.gather(*(allocate(*line) for line in lines)))
    print(allocated / (time.monotonic() - began))


if __name__ == "__main__":
    asyncio.run(main(msgspec.json.decode(sys.stdin.read(), type=Endpoint), int(sys.argv[1]), int(sys.argv[2])))
