"""The demo's server, in a process of its own so that pages can't delay the line."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cropline_cloud_sync.protocol.signing import public_text
from cropline_hardware.child import Child, Link
from cropline_hardware.errors import DeviceError
from cropline_models.errors import InputError

START_S = 60.0


class DemoServer(NamedTuple):
    login_url: str
    broker_url: str
    key: str


@contextlib.contextmanager
def demo_server(folder: Path) -> Iterator[Child]:
    """Its first message is a `DemoServer`."""
    child = Child("server", _serve, folder)
    try:
        yield child
    finally:
        child.stop(10.0)


def _serve(link: Link, folder: Path) -> None:
    from cropline_cloud_sync.server.home import EMBEDDED_BROKER_FILE, Home
    from cropline_cloud_sync.server.serving import serve

    def parent_wants_it(_now_ns: int) -> bool:
        link.receive()
        return not link.closed

    def announce(address: str, broker_url: str) -> None:
        link.send(DemoServer(f"{address}/login#{home.token}", broker_url, public_text(home.key)))

    os.nice(5)
    (folder / EMBEDDED_BROKER_FILE).unlink(missing_ok=True)
    try:
        with contextlib.closing(Home(folder, port=0)) as home:
            serve(home, parent_wants_it, announce)
    except InputError as error:
        raise DeviceError(str(error)) from None  # The one error that a child can pass on.
