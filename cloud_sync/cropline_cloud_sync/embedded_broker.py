"""An MQTT broker for trying things out. It listens on loopback only and keeps nothing."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from amqtt.broker import Broker
from amqtt.session import Session


class _Broker(Broker):  # type: ignore[misc]
    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Session
    ) -> None:
        # amqtt 0.12 sends a new client the retained messages of everyone's subscriptions, and
        # drops that client if another subscribes meanwhile.
        if any(session is each for each, _ in self._subscriptions.get(subscription[0], [])):
            await super()._publish_retained_messages_for_subscription(subscription, session)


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
    broker = _Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": address}},
            "plugins": {
                "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
            },
        }
    )
    await broker.start()
    return broker
