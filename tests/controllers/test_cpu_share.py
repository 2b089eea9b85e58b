import asyncio
import time

import pytest

from trialyard.controllers.cpu_share import CpuShares


def test_a_namespace_with_much_to_do_lets_another_go_first():
    done = []

    async def work(namespace):
        time.sleep(0.01)
        await asyncio.sleep(0)
        done.append(namespace)

    async def main():
        charged = CpuShares().charged(work, str)
        await asyncio.gather(*map(charged, ["busy"] * 100 + ["other"]))

    asyncio.run(main())
    assert done.index("other") < 70


def test_charged_work_can_be_cancelled_and_time_out():
    async def work(_):
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0):
                await asyncio.Event().wait()
        started.set()
        await asyncio.Event().wait()

    async def main():
        task = asyncio.ensure_future(CpuShares().charged(work, str)("a"))
        await started.wait()
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    started = asyncio.Event()
    asyncio.run(main())
