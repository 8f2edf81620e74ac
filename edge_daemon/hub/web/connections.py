"""Accept the page's connections, but never so many that the hub runs out of file descriptors."""

import asyncio
import resource
import socket
import ssl
from collections.abc import Callable, Coroutine
from contextlib import suppress

MAX_CONNECTIONS = 500
_ACCEPT_AGAIN_S = 0.1


class Connections:
    """At the limit the oldest is closed, so idle ones can't keep a browser out.

    asyncio's own server has no limit, and shows no connection until its TLS handshake is over.
    """

    def __init__(
        self, protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None
    ) -> None:
        self._protocol = protocol
        self._tls = tls
        self._limit = min(MAX_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)
        self._open: list[socket.socket] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def listen(self, host: str, port: int) -> int:
        """Returns the port, which the system chooses if given 0."""
        loop = asyncio.get_running_loop()
        async with await loop.create_server(
            self._protocol, host, port, start_serving=False
        ) as bound:
            listeners = [listener.dup() for listener in bound.sockets]
        for listener in listeners:
            listener.listen(socket.SOMAXCONN)
            self._start(self._accept(listener))
        return int(listeners[0].getsockname()[1])

    async def stop_listening(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _accept(self, listener: socket.socket) -> None:
        with listener:
            while True:
                try:
                    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError:
                    await asyncio.sleep(_ACCEPT_AGAIN_S)
                    continue
                self._make_room()
                self._open.append(connection)
                self._start(self._serve(connection))
                await asyncio.sleep(0)  # or a burst would be accepted before any is closed

    def _make_room(self) -> None:
        self._open = [connection for connection in self._open if connection.fileno() >= 0]
        if len(self._open) >= self._limit:
            with suppress(OSError):
                self._open.pop(0).shutdown(socket.SHUT_RDWR)  # its transport then closes it

    async def _serve(self, connection: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        with suppress(OSError):  # a failed handshake
            await loop.connect_accepted_socket(self._protocol, connection, ssl=self._tls)

    def _start(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
