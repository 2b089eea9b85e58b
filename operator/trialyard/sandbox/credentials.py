"""Fresh certificates, keys and tokens for one sandbox."""

import base64
import json
import secrets

import trustme

from trialyard.sandbox.layout import Layout
from trialyard.sandbox.ports import LOOPBACK


def write_credentials(layout: Layout, server: str) -> None:
    """Fills the state folder and writes the kubeconfig."""
    # The authority's key is never stored, so these are the only certificates there will be.
    state, authority = layout.state, trustme.CA(organization_name="trialyard-sandbox")
    authority.cert_pem.write_to_path(state / "ca.crt")
    for name in ("server.pem", "client.pem"):
        authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(state / name)
    trustme.CA().private_key_pem.write_to_path(state / "service-accounts.key")

    token = secrets.token_urlsafe(32)
    (state / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    layout.kubeconfig.touch(mode=0o600)
    layout.kubeconfig.write_text(kubeconfig(server, authority.cert_pem.bytes(), token))


def kubeconfig(server: str, authority: bytes, token: str, namespace: str = "default") -> str:
    cluster = {"server": server, "certificate-authority-data": base64.b64encode(authority).decode()}
    context = {"cluster": "sandbox", "user": "sandbox", "namespace": namespace}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": "sandbox", "user": {"token": token}}],
        "contexts": [{"name": "sandbox", "context": context}],
        "current-context": "sandbox",
    }
    return json.dumps(config, indent=2) + "\n"
