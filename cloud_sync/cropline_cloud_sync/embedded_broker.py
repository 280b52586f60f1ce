"""An MQTT broker for trying things out. It listens on loopback only and keeps nothing."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from amqtt.broker import Broker


@contextmanager
def embedded_broker(port: int = 0) -> Iterator[str]:
    """Run a broker on this port or else a free one, and yield its URL."""
    with socket.create_server(("127.0.0.1", port)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.ERROR)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    try:
        broker = asyncio.run_coroutine_threadsafe(_start(address), loop).result()
        try:
            yield f"mqtt://{address}"
        finally:
            asyncio.run_coroutine_threadsafe(broker.shutdown(), loop).result(timeout=5)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _start(address: str) -> Broker:
    broker = Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": address}},
            "plugins": {
                "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
            },
        }
    )
    await broker.start()
    return broker
