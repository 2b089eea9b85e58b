from aiohttp import web

from tests.kube.stand_in import hang, in_loop, running, served_by, until
from trialyard.kube.lease import Election


@in_loop
async def test_one_request_that_hangs_does_not_end_the_leader(tmp_path):
    requests = []

    async def serve(request):
        requests.append(request.method)
        if len(requests) == 3:
            await hang()
        return web.json_response({"metadata": {"name": "lease", "resourceVersion": "1"}})

    async with served_by(serve, tmp_path) as api:
        election = Election(api, "system", "lease", "me", "address")
        await election.win()
        async with running(election.hold()) as holding:
            await until(lambda: requests.count("PUT") == 2 or holding.done())
            assert not holding.done()
