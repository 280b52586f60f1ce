"""A server's data folder: its settings, secrets, database and storage."""

import fcntl
import os
import re
import secrets
import stat
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from cropline_cloud_sync.protocol import Broker
from cropline_cloud_sync.protocol.access import broker_at
from cropline_cloud_sync.server.database import open_database
from cropline_cloud_sync.server.settings import read_settings
from cropline_cloud_sync.server.storage import Storage
from cropline_models.errors import InputError
from cropline_models.files import write_atomically
from cropline_models.reading import read_text

TOKEN_FILE, KEY_FILE, BROKER_PASSWORD_FILE = "token", "signing-key.pem", "broker-password"
EMBEDDED_BROKER_FILE = "embedded-broker"
# No station's name can hold an @.
SERVER_ACCOUNT = "cropline@server"
MIN_TOKEN_LENGTH, MAX_TOKEN_LENGTH = 16, 1000


class Secrets:
    """Made on first use, and readable only by the folder's owner."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Give --data a folder.")
        key_file = folder / KEY_FILE
        if key_file.exists() and key_file.stat().st_uid != os.geteuid():
            # Files that root left here would be closed to the server.
            raise InputError(
                f"{folder} is another user's. Run this with sudo -u {key_file.owner()}."
            )
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder = folder.absolute()
        self.token = self.text(TOKEN_FILE, new_password)
        # Anything else would not survive an HTTP header.
        if not re.fullmatch(f"[ -~]{{{MIN_TOKEN_LENGTH},{MAX_TOKEN_LENGTH}}}", self.token):
            raise InputError(
                f"{folder / TOKEN_FILE} must be one line of {MIN_TOKEN_LENGTH} to "
                f"{MAX_TOKEN_LENGTH} ASCII characters. "
                "Delete it, and a new one is made."
            )
        pem = self.text(KEY_FILE, _new_key).encode()
        try:
            key = serialization.load_pem_private_key(pem, None)
            if not isinstance(key, Ed25519PrivateKey):
                raise TypeError
        except (ValueError, TypeError):
            raise InputError(
                f"{folder / KEY_FILE} is damaged. Restore it, or delete it and enrol again."
            ) from None
        self.key = key

    def text(self, name: str, make: Callable[[], str]) -> str:
        path = self.folder / name
        if not path.exists():
            with self.lock("secrets"):
                if not path.exists():
                    write_atomically(path, make().encode(), 0o600)
        if (mode := path.stat().st_mode) & stat.S_IRWXO:  # As an editor or a restore leaves it.
            with suppress(OSError):
                path.chmod(mode & ~stat.S_IRWXO)
        return read_text(path).strip()

    def embedded_broker_url(self) -> str | None:
        """Where the embedded broker last ran, if it has."""
        path = self.folder / EMBEDDED_BROKER_FILE
        return read_text(path).strip() if path.exists() else None

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[None]:
        """Without `wait`, raise `BlockingIOError` if another process holds it."""
        with (self.folder / f"{name}.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            yield


class Home(Secrets):
    def __init__(self, folder: Path, **options: object) -> None:
        self.settings = read_settings(folder.absolute(), **options)
        super().__init__(folder)
        self.storage = Storage(self.folder, self.settings.storage)
        self.engine = open_database(self.folder, self.settings.database)

    def broker(self, url: str) -> Broker:
        return broker_at(url, self.settings)

    def with_account(self, broker: Broker) -> Broker:
        """Unless its URL named an account, use the one that `enrol` made, if it has."""
        password_file = self.folder / BROKER_PASSWORD_FILE
        if broker.username or not password_file.exists():
            return broker
        return replace(broker, username=SERVER_ACCOUNT, password=read_text(password_file).strip())

    def close(self) -> None:
        self.engine.dispose()


def existing_home(folder: Path, **options: object) -> closing[Home]:
    """For commands where a mistyped folder should not start a new server."""
    if not (folder / KEY_FILE).exists():
        raise InputError(f"{folder} is not a server's folder. Give --data as for `cropline serve`.")
    return closing(Home(folder, **options))


def new_password() -> str:
    return secrets.token_urlsafe(32)


def _new_key() -> str:
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    key = Ed25519PrivateKey.generate()
    return key.private_bytes(pem, pkcs8, serialization.NoEncryption()).decode()
