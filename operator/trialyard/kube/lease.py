"""Leader election on a Lease."""

import asyncio
import contextlib
import logging
import time
from datetime import UTC, datetime

from trialyard.api.base import Json
from trialyard.api.names import GROUP
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import LEASE

logger = logging.getLogger(__name__)

_ADDRESS = f"{GROUP}/report-url"
_DURATION = 15
# Shorter than the duration, so that a leader stops before another may start.
_RENEW_DEADLINE = 10
# So that a request that hangs leaves time for another.
_TRY_SECONDS = _RENEW_DEADLINE / 2
_RENEW_EVERY = 2
_RETRY_AFTER = 0.5
_ASK_EVERY = 1


class LeaseLost(Exception):
    pass


class Election:
    def __init__(self, api: Api, namespace: str, name: str, identity: str, address: str) -> None:
        self.leader_address: str | None = None
        self._api = api
        self._namespace = namespace
        self._name = name
        self._identity = identity
        self._address = address
        self._renewed_at: float | None = None
        # Expiry is judged by our own clock, from when we saw the Lease last change.
        self._seen_version = ""
        self._seen_at = 0.0

    async def win(self) -> None:
        while self._renewed_at is None:
            try:
                await asyncio.wait_for(self._try_to_hold(), _TRY_SECONDS)
            except (ApiError, TimeoutError) as error:
                if isinstance(error, ApiError) and not error.transient and error.status != 409:
                    raise
                logger.debug("cannot take the Lease: %r", error)
            if self._renewed_at is None:
                await asyncio.sleep(_ASK_EVERY)

    async def hold(self) -> None:
        """Renews the Lease until cancelled, and raises LeaseLost as soon as it may be someone else's."""
        pause: float = _RENEW_EVERY
        while True:
            await asyncio.sleep(pause)
            try:
                async with asyncio.timeout(min(_TRY_SECONDS, self._time_left())):
                    if not await self._try_to_hold():
                        raise LeaseLost("another replica holds the Lease")
                pause = _RENEW_EVERY
            except (ApiError, TimeoutError) as error:
                logger.warning("cannot renew the Lease: %s", str(error) or "no answer in time")
                pause = _RETRY_AFTER
            self.check()

    def check(self) -> None:
        """For use before a write: a process that was frozen must not wake up and act."""
        if self._time_left() <= 0:
            raise LeaseLost(f"the Lease was not renewed for {_RENEW_DEADLINE} seconds")

    async def resign(self) -> None:
        """Lets the standby take over now rather than when the Lease runs out."""
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(3):
                lease = await self._api.get(LEASE, self._namespace, self._name)
                if lease["spec"].get("holderIdentity") == self._identity:
                    lease["spec"]["holderIdentity"] = ""
                    await self._api.replace(LEASE, self._namespace, lease)

    def _time_left(self) -> float:
        return 0 if self._renewed_at is None else self._renewed_at + _RENEW_DEADLINE - time.monotonic()

    async def _try_to_hold(self) -> bool:
        began = time.monotonic()
        try:
            lease = await self._api.get(LEASE, self._namespace, self._name)
        except ApiError as error:
            if error.status != 404:
                raise
            fresh = {"apiVersion": LEASE.api_version, "kind": LEASE.name, "metadata": {"name": self._name}}
            await self._api.create(LEASE, self._namespace, self._as_ours(fresh))
        else:
            if self._held_by_another(lease):
                self.leader_address = lease["metadata"].get("annotations", {}).get(_ADDRESS)
                return False
            await self._api.replace(LEASE, self._namespace, self._as_ours(lease))
        self._renewed_at, self.leader_address = began, None
        return True

    def _held_by_another(self, lease: Json) -> bool:
        spec = lease.get("spec", {})
        if lease["metadata"]["resourceVersion"] != self._seen_version:
            self._seen_version, self._seen_at = lease["metadata"]["resourceVersion"], time.monotonic()
        expired = time.monotonic() - self._seen_at > spec.get("leaseDurationSeconds", _DURATION)
        return spec.get("holderIdentity", "") not in ("", self._identity) and not expired

    def _as_ours(self, lease: Json) -> Json:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = lease.setdefault("spec", {})
        if spec.get("holderIdentity") != self._identity:
            spec.update(acquireTime=now, leaseTransitions=spec.get("leaseTransitions", -1) + 1)
        spec.update(holderIdentity=self._identity, leaseDurationSeconds=_DURATION, renewTime=now)
        lease["metadata"].setdefault("annotations", {})[_ADDRESS] = self._address
        return lease
