"""`cropline serve` and `cropline ingest`: the loops and the web server, from start to stop."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from ipaddress import ip_address

import uvicorn

from cropline_cloud_sync.embedded_broker import embedded_broker
from cropline_cloud_sync.protocol import parse_broker
from cropline_cloud_sync.server.coordinator import Coordinator
from cropline_cloud_sync.server.home import EMBEDDED_BROKER_FILE, Home
from cropline_cloud_sync.server.intake.ingest import Ingest
from cropline_cloud_sync.server.worker import Worker
from cropline_models.errors import InputError
from cropline_models.files import write_atomically

WAIT_FOR_BROKER_S = 3.0
STUCK_AFTER_S = 90.0
MAX_WEBSOCKET_BYTES = 1_000_000

CarryOn = Callable[[int], bool]
"""Called with the time, for as long as all is well. Returning False stops the server."""

log = logging.getLogger(__name__)


def serve(home: Home, carry_on: CarryOn, on_ready: Callable[[str, str], None]) -> None:
    """`on_ready` gets the dashboard's address, and the broker's without its account."""
    from cropline_cloud_sync.server.web.app import make_app

    settings = home.settings
    home.storage.check()
    with ExitStack() as stack:
        try:
            stack.enter_context(home.lock("serve", wait=False))
        except BlockingIOError:
            raise InputError(f"another server is using {home.folder}. Stop it first.") from None
        listener = stack.enter_context(_listen(settings.host, settings.port))
        broker = home.broker(settings.broker or _start_embedded_broker(home, stack))
        ingest = stack.enter_context(_running(Ingest(home, broker)))
        coordinator = Coordinator(home, broker)
        stack.enter_context(_running(coordinator))
        config = uvicorn.Config(
            make_app(home, coordinator, ingest),
            log_level="warning",
            server_header=False,
            ws_max_size=MAX_WEBSOCKET_BYTES,
            timeout_graceful_shutdown=2,
            ssl_certfile=settings.https_cert_file,
            ssl_keyfile=settings.https_key_file,
        )
        try:
            config.load()
        except (OSError, AssertionError) as error:
            raise InputError(f"can't use https_cert_file and https_key_file: {error}") from None
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        scheme = "https" if settings.https_cert_file else "http"
        address = f"{scheme}://{host}:{listener.getsockname()[1]}"

        if scheme == "http" and not ip_address(listener.getsockname()[0]).is_loopback:
            log.warning("The token crosses the network unencrypted. Set https_cert_file.")

        class Server(uvicorn.Server):
            async def on_tick(self, counter: int) -> bool:
                if counter == 0 and not announced.is_set():
                    announced.set()
                    on_ready(address, f"{'mqtts' if broker.tls else 'mqtt'}://{broker}")
                stuck = time.monotonic() - min(ingest.turned_at_s, coordinator.turned_at_s)
                stop = stuck < STUCK_AFTER_S and not carry_on(time.monotonic_ns())
                return await super().on_tick(counter) or stop

        announced = threading.Event()
        Server(config).run([listener])


def ingest_only(home: Home, carry_on: CarryOn) -> int:
    """Be one more worker beside a server. Return how many records it stored."""
    if not (home.settings.database and home.settings.broker):
        raise InputError(
            f"further workers need `database` and `broker` in {home.folder / 'server.toml'}."
        )
    home.storage.check()
    with closing(Ingest(home, home.broker(home.settings.broker))) as ingest:
        while carry_on(time.monotonic_ns()):
            _turn(ingest)
    return ingest.stored


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"can't listen on {host} port {port}: {cause}. Choose another with --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _start_embedded_broker(home: Home, stack: ExitStack) -> str:
    """It keeps its port from one start to the next, so that stations find it again."""
    path, earlier = home.folder / EMBEDDED_BROKER_FILE, home.embedded_broker_url()
    port = parse_broker(earlier).port if earlier else 0
    try:
        url = stack.enter_context(embedded_broker(port))
    except OSError:
        raise InputError(
            f"the embedded broker's port {port} is taken. Free it, or delete {path} for another."
        ) from None
    write_atomically(path, url.encode())
    return url


def _turn(worker: Worker) -> None:
    try:
        worker.turn()
    except Exception:  # One station's oddity must not end the service for all.
        log.exception("a message or chore failed")


@contextmanager
def _running(worker: Worker) -> Iterator[Worker]:
    stopping = threading.Event()

    def work() -> None:
        while not stopping.is_set():
            _turn(worker)

    thread = threading.Thread(target=work, name=type(worker).__name__, daemon=True)
    thread.start()
    try:
        worker.listening.wait(WAIT_FOR_BROKER_S)
        yield worker
    finally:
        stopping.set()
        thread.join(5.0)
        worker.close()
