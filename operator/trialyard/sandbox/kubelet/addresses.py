"""A pod's address, which is one of this computer's loopback addresses."""

from ipaddress import IPv4Address

from trialyard.api.base import Json
from trialyard.sandbox.ports import LOOPBACK


def host_address(hostname: str) -> str:
    """`NAME-0` gets the one that sorts first, as its DNS name does: torchrun ranks pods in that order."""
    index = hostname.rpartition("-")[2]
    return str(IPv4Address(LOOPBACK) + int(index)) if index.isdecimal() and len(index) <= 4 else LOOPBACK


def pod_address(pod: Json) -> str:
    return host_address(pod["spec"].get("hostname", ""))
