from aiohttp import web

from tests.kube.stand_in import hang, in_loop, refusal, running, served_by, until
from trialyard.kube.events import EventPoster
from trialyard.kube.kinds import TUNING_JOB
from trialyard.kube.statuses import Handle


def job(namespace):
    return Handle(TUNING_JOB, namespace, "job", "uid", "1")


@in_loop
async def test_a_warning_outlasts_a_flood_refusals_and_another_namespaces_webhook(tmp_path):
    tries = []

    async def serve(request):
        event = await request.json()
        if "/stuck/" in request.path:
            await hang()
        if event["type"] == "Warning":
            tries.append(event["metadata"]["name"])
        return refusal(500) if len(tries) < 3 else web.json_response({})

    async with served_by(serve, tmp_path) as api:
        poster = EventPoster(api)
        poster.post(job("stuck"), "Started", "")
        poster.post(job("team"), "Failed", "", warning=True)
        for _ in range(5000):
            poster.post(job("team"), "Started", "")
        async with running(poster.run()):
            await until(lambda: len(tries) >= 3)
    assert tries == [tries[0]] * 3
