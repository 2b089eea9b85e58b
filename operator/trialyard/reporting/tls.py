"""The certificate that a replica serves: from files that may be renewed, or from its own Secret."""

import asyncio
import logging
import os
import ssl
from abc import ABC, abstractmethod
from pathlib import Path

from trialyard.kube.certificates import Certificate, stored_certificate
from trialyard.kube.client import Api, ApiError
from trialyard.kube.rights import NotInstalled

logger = logging.getLogger(__name__)

_FILE_CHECK_SECONDS = 1
_SECRET_CHECK_SECONDS = 30


class Tls(ABC):
    def __init__(self, host: str, authority: str | None) -> None:
        self.host = host
        self.authority = authority
        self.server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # For reaching the leader, by its address but under the Service's name.
        self.client = ssl.create_default_context(cadata=authority)

    @abstractmethod
    async def maintain(self) -> None:
        """Runs until cancelled."""


class TlsFromFiles(Tls):
    def __init__(self, host: str, chain: Path, key: Path, authority: Path | None) -> None:
        # A bundle's comments may be in any language, and `ssl` takes only ASCII.
        super().__init__(host, authority.read_text("ascii", "ignore") if authority else None)
        self._chain, self._key = chain, key
        self.server.load_cert_chain(chain, key)

    async def maintain(self) -> None:
        """Compares contents, since a mounted Secret changes by a swap of links."""
        seen = None
        while True:
            content = None
            try:
                content = self._chain.read_bytes(), self._key.read_bytes()
                if content != seen:
                    # First into another context: a pair that does not match would leave ours with no key.
                    for context in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self.server):
                        context.load_cert_chain(self._chain, self._key)
            except OSError as error:
                if content != seen:
                    logger.error(
                        "the last good certificate stays, since %s cannot be used: %s", self._chain, error
                    )
            seen = content
            await asyncio.sleep(_FILE_CHECK_SECONDS)


class TlsFromSecret(Tls):
    def __init__(self, host: str, api: Api, name: str, certificate: Certificate) -> None:
        super().__init__(host, certificate.authority.decode())
        self._api, self._name, self._certificate = api, name, certificate
        # `ssl` loads a key only from a file, and the pod has nowhere to write one.
        with open(os.memfd_create("certificate"), "wb", buffering=0) as file:
            file.write(certificate.chain + b"\n" + certificate.key)
            self.server.load_cert_chain(f"/proc/self/fd/{file.fileno()}")

    async def maintain(self) -> None:
        """Puts a deleted Secret back, or the next replica would make one that no running trial trusts."""
        while True:
            await asyncio.sleep(_SECRET_CHECK_SECONDS)
            try:
                if (
                    await stored_certificate(self._api, self._name, self.host, self._certificate)
                    != self._certificate
                ):
                    logger.error("the Secret %s holds another certificate now; restart to use it", self._name)
            except (ApiError, NotInstalled) as error:
                logger.warning("cannot check the Secret %s: %s", self._name, error)
