class SandboxError(Exception):
    """The sandbox cannot do what was asked. The message is for the user."""
