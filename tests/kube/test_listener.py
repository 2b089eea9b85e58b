import subprocess
import sys

import pytest

# In a network of its own that has only loopback, since it listens on every address.
PROGRAM = """
import asyncio, ssl, aiohttp, trustme
from aiohttp import web
from trialyard.reporting.listener import listening

async def main():
    async def scheme(request):
        return web.Response(text=request.scheme)

    app, authority = web.Application(), trustme.CA()
    app.add_routes([web.get("/", scheme)])
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1", "::1").configure_cert(server)
    authority.configure_trust(client)
    async with listening(app, "", 8080, server), aiohttp.ClientSession() as session:
        # One that never speaks holds up no other.
        silent = await asyncio.open_connection("127.0.0.1", 8080)
        for host in ("127.0.0.1", "[::1]"):
            for asked in ("http", "https"):
                print(await (await session.get(f"{asked}://{host}:8080/", ssl=client)).text())

asyncio.run(main())
"""


def test_one_port_serves_both_schemes_on_ipv4_and_ipv6():
    alone = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if subprocess.run([*alone, "grep", "-q", "lo", "/proc/net/if_inet6"]).returncode:
        pytest.skip("this machine cannot make a network namespace with IPv6")
    printed = subprocess.check_output([*alone, sys.executable, "-c", PROGRAM], text=True)
    assert printed.split() == ["http", "https"] * 2
