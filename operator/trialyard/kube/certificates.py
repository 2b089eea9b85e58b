"""The certificate that the operator makes for itself, and the one Secret in which its replicas share it."""

import base64
import ipaddress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import SECRET
from trialyard.kube.rights import NotInstalled

_KEYS = ("tls.crt", "tls.key", "ca.crt")
# RFC 5280's date for "does not expire". A pod trusts the authority that it started with until it ends.
_NEVER = datetime(9999, 12, 31, 23, 59, 59)
_CLOCK_SKEW = timedelta(days=1)


class Certificate(NamedTuple):
    """All in PEM."""

    chain: bytes
    key: bytes
    authority: bytes


async def stored_certificate(api: Api, name: str, host: str, offer: Certificate) -> Certificate:
    """The Secret's certificate. Where there is no Secret, the offer is stored first."""
    try:
        secret = await api.get(SECRET, api.namespace, name)
    except ApiError as error:
        if error.status != 404:
            raise
        secret = {
            "apiVersion": SECRET.api_version,
            "kind": SECRET.name,
            "metadata": {"name": name, "labels": {"app.kubernetes.io/name": "trialyard"}},
            "type": "kubernetes.io/tls",
            # Of two replicas that start together, the second is thus refused.
            "immutable": True,
            "data": {key: base64.b64encode(pem).decode() for key, pem in zip(_KEYS, offer, strict=True)},
        }
        try:
            # RBAC can limit an apply to one name, and a create not.
            secret = await api.apply(SECRET, api.namespace, secret)
        except ApiError as refusal:
            if refusal.status not in (409, 422):
                raise
            secret = await api.get(SECRET, api.namespace, name)
    try:
        certificate = Certificate(*(base64.b64decode(secret["data"][key]) for key in _KEYS))
        extensions = x509.load_pem_x509_certificate(certificate.chain).extensions
        usable = _subject(host) in extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (KeyError, ValueError, x509.ExtensionNotFound):
        usable = False
    if not usable:
        raise NotInstalled(
            f"the Secret {name} does not hold {', '.join(_KEYS)} for {host}; delete it to have a new one made"
        )
    return certificate


def make_certificate(host: str) -> Certificate:
    """The authority's key is thrown away, so it can vouch for nothing else."""
    signer, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())

    def sign(name: str, owner: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> bytes:
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "trialyard-ca")]),
            subject_name=x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]),
            public_key=owner.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=datetime.now(UTC).replace(tzinfo=None) - _CLOCK_SKEW,
            not_valid_after=_NEVER,
        )
        for extension in (
            x509.BasicConstraints(ca=owner is signer, path_length=None),
            # Python 3.13 and later verify strictly, and insist on these two.
            x509.SubjectKeyIdentifier.from_public_key(owner.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    signs_certificates = x509.KeyUsage(
        key_cert_sign=True,
        crl_sign=False,
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    serves = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
    return Certificate(
        sign("trialyard", key, serves, x509.SubjectAlternativeName([_subject(host)])),
        key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ),
        sign("trialyard-ca", signer, signs_certificates),
    )


def _subject(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
