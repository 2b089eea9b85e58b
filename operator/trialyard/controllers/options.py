"""How one replica of the operator is set up."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Options:
    config: Path | None
    kubeconfig: str | None
    context: str | None
    namespaces: tuple[str, ...]
    address: str
    metrics_port: int
    report_port: int
    health_port: int | None
    report_url: str | None
    metrics_auth: bool
    upgrade_crds: bool
    tls_secret: str | None
    tls_cert: Path | None
    tls_key: Path | None
    tls_ca: Path | None
    leader_elect: bool
    lease_namespace: str | None
    lease_name: str
    advertise_address: str | None
    helper_image: str
    sidecar_image: str
    pause_image: str
    placeholder_priority_class: str | None

    @property
    def url_for_pods(self) -> str:
        return self.report_url or self.url_at("127.0.0.1")

    def url_at(self, host: str) -> str:
        bracketed = f"[{host}]" if ":" in host else host
        return f"{'https' if self.tls_cert or self.tls_secret else 'http'}://{bracketed}:{self.report_port}"
