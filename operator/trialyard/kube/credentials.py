"""Finds the cluster as kubectl does. The official client does the loading: exec plugins, rotating tokens."""

import logging
import os
import ssl
from pathlib import Path
from typing import Any

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class NoCluster(Exception):
    """There is no usable kubeconfig, and this is no pod."""


def _raise_loader_error(record: logging.LogRecord) -> bool:
    """The loader only logs that an exec plugin has failed, and would go on as an anonymous user."""
    if record.module == "kube_config" and record.levelno >= logging.ERROR:
        raise NoCluster(f"its exec plugin failed: {record.getMessage()}")
    return True


class Credentials:
    def __init__(self, kubeconfig: str | os.PathLike[str] | None = None, context: str | None = None) -> None:
        # Importing the client takes a second, which commands that need no cluster should not pay.
        import kubernetes

        client: Any = kubernetes
        logging.getLogger().addFilter(_raise_loader_error)
        loader = None
        self.settings: Any = client.client.Configuration()
        chosen = os.fspath(kubeconfig) if kubeconfig else os.environ.get("KUBECONFIG")
        path = chosen or os.path.expanduser("~/.kube/config")
        try:
            if not chosen and not os.path.exists(path) and "KUBERNETES_SERVICE_HOST" in os.environ:
                client.config.load_incluster_config(self.settings)
                self.namespace = _POD_NAMESPACE.read_text().strip()
            else:
                merged = client.config.kube_config.KubeConfigMerger(path).config
                loader = client.config.kube_config.KubeConfigLoader(merged, active_context=context)
                loader.load_and_set(self.settings)
                self.namespace = loader.current_context["context"].get("namespace") or "default"
        except Exception as error:  # The loader lets every kind of error through.
            found = any(map(os.path.exists, path.split(os.pathsep)))
            cause = " ".join(str(error).split()) if found else "there is no such file"
            raise NoCluster(f"cannot use the kubeconfig {path}: {cause}") from error
        self.server = str(self.settings.host).rstrip("/")
        self.server_name: str | None = self.settings.tls_server_name or None
        # As for kubectl, NO_PROXY exempts from the environment's proxy, and not from the kubeconfig's.
        exempt = client.client.rest.should_bypass_proxies(self.server, self.settings.no_proxy or "")
        self.proxy: str | None = (getattr(loader, "proxy", None) if exempt else self.settings.proxy) or None

    def authorization(self) -> str | None:
        """May block: an expired token is fetched again, perhaps by running a plugin."""
        if self.settings.refresh_api_key_hook is not None:
            self.settings.refresh_api_key_hook(self.settings)
        header: str | None = self.settings.api_key.get("BearerToken")
        return header

    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.settings.ssl_ca_cert)
        # Python 3.13 turned this on, and many clusters' own CAs do not pass it.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.settings.cert_file:
            context.load_cert_chain(self.settings.cert_file, self.settings.key_file)
        if not self.settings.verify_ssl:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return context
