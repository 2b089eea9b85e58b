"""How long `trialyard ui` takes to show, sort, filter and update a job, by its number of trials.

    python -m benchmarks.ui [TRIALS...]

The server and Chromium are real. The trials are made up, and a stand-in for the API server lists them.
"""

import asyncio
import contextlib
import statistics
import sys
import threading
import time
from types import SimpleNamespace

import orjson
import psutil

from tests.cli.browser import chromium, watched_page
from tests.results import made_up_jobs
from trialyard.api.times import stamp
from trialyard.cli.web.server import serving
from trialyard.client.cluster import Cluster
from trialyard.client.target import Target
from trialyard.kube.kinds import TUNING_JOB


class StandIn:
    """Lists one job and its trials, and then passes on what is put into `events`."""

    def __init__(self, job, trials):
        owned = {"namespace": "team", "resourceVersion": "1", "ownerReferences": [{"uid": job.uid}]}
        metadata = {
            "name": job.name,
            "uid": job.uid,
            "creationTimestamp": stamp(job.created),
            "generation": 1,
        }
        self.job = {"metadata": owned | metadata, "spec": job.spec.to_json(), "status": job.stored_status}
        self.trials = [
            {
                "metadata": owned | {"name": each.name, "uid": each.name},
                "spec": {"params": each.params},
                "status": each.status.to_json(),
            }
            for each in trials
        ]
        self.events, self.lists = asyncio.Queue(), 0

    async def pages(self, kind, *_):
        items = [self.job] if kind == TUNING_JOB else self.trials
        self.lists += kind != TUNING_JOB
        for start in range(0, len(items), 500):
            await asyncio.sleep(0.01)
            yield {"metadata": {"resourceVersion": "1"}, "items": items[start : start + 500]}

    @contextlib.asynccontextmanager
    async def stream(self, path, *_, **__):
        async def chunks():
            events = asyncio.Queue() if path.endswith(TUNING_JOB.plural) else self.events
            while True:
                yield orjson.dumps({"type": "MODIFIED", "object": await events.get()}) + b"\n"

        yield SimpleNamespace(content=SimpleNamespace(iter_any=chunks))


@contextlib.contextmanager
def served(api):
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    server = serving(Cluster(api, "team", Target()), 0)
    yield loop, asyncio.run_coroutine_threadsafe(server.__aenter__(), loop).result()
    asyncio.run_coroutine_threadsafe(server.__aexit__(None, None, None), loop).result()


def cpu_seconds():
    """Of this process, which holds the server, and of the browser."""
    browser = 0.0
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            browser += sum(child.cpu_times()[:2]) if "chrom" in child.name() else 0
    return time.process_time(), browser


def measure(browser, count):
    api, taken = StandIn(*made_up_jobs.asha_job(count)), {}

    @contextlib.contextmanager
    def timed(name):
        before = (time.monotonic(), *cpu_seconds())
        yield
        after = (time.monotonic(), *cpu_seconds())
        taken.setdefault(name, []).append([end - start for start, end in zip(before, after, strict=True)])

    @contextlib.contextmanager
    def redrawn(name):
        drawn = page.evaluate("document.body.dataset.drawn")
        with timed(name):
            yield
            page.wait_for_selector(f"body:not([data-drawn='{drawn}'])")

    with served(api) as (loop, address), watched_page(browser, address) as page:
        page.set_default_timeout(120_000)
        with timed("all trials and both charts"):
            with timed("first rows"):
                page.goto(f"{address}#/job", wait_until="commit")
                page.wait_for_selector("#table tbody tr")
            page.wait_for_selector(f"#count:has-text('{count:,} trials'):not(:has-text('so far'))")
            page.wait_for_selector("body[data-drawn]")
        page.wait_for_timeout(3000)
        for turn in range(3):
            with redrawn("sort"):
                page.dispatch_event("#table th:nth-child(6) button", "click")
            page.fill("#where", f"layers>{turn + 1}")
            with redrawn("filter"):
                page.press("#where", "Enter")
            with redrawn("live update"):
                api.trials[turn]["status"]["phase"] = "Running"
                loop.call_soon_threadsafe(api.events.put_nowait, api.trials[turn])
    print(f"{count:,} trials, listed {api.lists} time(s): seconds, and CPU seconds of server and browser")
    for name, runs in taken.items():
        print(f"  {name:28}" + "".join(f"{statistics.median(each):7.2f}" for each in zip(*runs, strict=True)))


if __name__ == "__main__":
    with chromium() as running:
        for trials in sys.argv[1:] or (100, 10_000):
            measure(running, int(trials))
