"""An MQTT broker inside this process."""

import asyncio
import logging
import socket
import threading
from pathlib import Path

from amqtt.broker import Broker


def start_broker(certificate: Path | None = None) -> int:
    """On a free loopback port, which it returns, for as long as this process lives.

    `certificate` is a PEM file with a key and its chain, for TLS.
    """
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    logging.getLogger("transitions").setLevel(logging.CRITICAL)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port: int = free.getsockname()[1]
    tls = (
        {"ssl": True, "certfile": str(certificate), "keyfile": str(certificate)}
        if certificate
        else {}
    )
    settings = {
        "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}", **tls}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }

    async def start() -> None:
        await Broker(settings).start()

    loop = asyncio.new_event_loop()
    loop.run_until_complete(start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return port
