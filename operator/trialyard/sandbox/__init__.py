"""A local cluster: a real control plane, with processes for pods."""

from trialyard.sandbox.errors import SandboxError
from trialyard.sandbox.lifecycle import Sandbox, down, up

__all__ = ["Sandbox", "SandboxError", "down", "up"]
