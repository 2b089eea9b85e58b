"""Free loopback ports that stay ours."""

import socket

LOOPBACK = "127.0.0.1"


class Ports:
    """Holds each port with a socket that is bound but never listens.

    Linux then gives the port to nobody else, also while its server restarts, and still lets a
    server that sets SO_REUSEADDR listen on it.
    """

    def __init__(self) -> None:
        self._held: list[socket.socket] = []

    def reserve(self) -> int:
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        self._held.append(holder)
        return int(holder.getsockname()[1])

    def close(self) -> None:
        while self._held:
            self._held.pop().close()
