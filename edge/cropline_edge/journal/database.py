"""The journal's file: opening it on a disk in any state, and telling damage from other failures."""

import os
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cropline_edge.journal.pages import PAGE_BYTES, Pages, log_of, size_of
from cropline_models.errors import InputError

FILE_NAME = "journal.db"
FORMAT = 1
KEPT_LOG_BYTES = 8_000_000
FULL_BELOW_BYTES = 100_000
UNSTATED_BYTES = sys.maxsize
_DAMAGE_CODES = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB


class JournalError(InputError):
    def __init__(self, path: Path, reason: object, remedy: str = "Check the disk.") -> None:
        super().__init__(f"can't use the journal {path}: {reason}. {remedy}")
        self.reason = str(reason)


class JournalDamaged(JournalError):
    def __init__(self, path: Path, reason: object) -> None:
        remedy = (
            "Leave it there. The station sets it aside and salvages its records, "
            "at once if it is running, or else at its next start."
        )
        super().__init__(path, f"it is damaged ({reason})", remedy)


class NewerJournal(JournalError):
    pass


class Database:
    def __init__(self, data_dir: Path, schema: str | None, synced: bool, wait_s: float) -> None:
        """Without a `schema` the journal must exist already."""
        self.path, self._wait_s = data_dir / FILE_NAME, wait_s
        self._inode = _inode(self.path)
        self._unwritable: JournalError | None = None
        try:
            self._open(schema, synced)
        except (JournalDamaged, NewerJournal):
            raise
        except JournalError as error:
            # A full or read-only disk has no room for the log's index. With no log, none is needed.
            if size_of(log_of(self.path)) or not size_of(self.path):
                raise
            with self.guarded():
                self._connection = self._connect("immutable=1")
            self._unwritable = error

    @property
    def replaced(self) -> bool:
        """This connection no longer sees the journal as it is, so it must be opened anew."""
        logging = self._unwritable and size_of(log_of(self.path))
        return _inode(self.path) != self._inode or bool(logging)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self.guarded():
            yield self._connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        if self._unwritable:
            raise self._unwritable
        with self.guarded(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _DAMAGE_CODES or str(error).startswith(("malformed", "Could not decode")):
                raise self.damaged(error) from None
            raise JournalError(self.path, _cause(self.path.parent) or error) from None

    def damaged(self, reason: object) -> JournalDamaged:
        """Leave a mark for the station, which seldom reads old pages itself."""
        with suppress(OSError):
            damage_mark(self.path, self._inode).touch()
        return JournalDamaged(self.path, reason)

    def close(self) -> None:
        self._connection.close()

    def _open(self, schema: str | None, synced: bool) -> None:
        with self.guarded():
            version, new = self._probe(thorough=schema is not None), not size_of(self.path)
            if version > FORMAT:
                raise NewerJournal(self.path, "it is from a newer cropline", "Upgrade.")
            if not (version or schema):
                raise JournalError(self.path, "it has not been started", "Run the station.")
            db = self._connection = self._connect("mode=rw" if version else "mode=rwc")
            try:
                db.execute(f"PRAGMA page_size = {PAGE_BYTES}")
                db.execute("PRAGMA journal_mode = WAL")
                db.execute(f"PRAGMA journal_size_limit = {KEPT_LOG_BYTES}")
                db.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
                if not version:
                    db.executescript(
                        f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {FORMAT}; COMMIT;"
                    )
                    self._inode = _inode(self.path)
                if new:  # It may have got the inode of a damaged one that somebody deleted.
                    damage_mark(self.path).unlink(missing_ok=True)
            except BaseException:
                db.close()
                raise

    def _probe(self, thorough: bool) -> int:
        """Return its format. Read only, since SQLite throws away a log that it can't read."""
        if not size_of(self.path):
            if size_of(log_of(self.path)):
                raise JournalDamaged(self.path, "only its log is left")
            return 0
        with closing(self._connect("mode=ro")) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            # Twice, as one look may meet a page that the station is just writing.
            if thorough and version <= FORMAT and all(self._log_is_cut(db) for _ in range(2)):
                raise self.damaged("its log holds records that SQLite can't reach")
            return int(version)

    def _log_is_cut(self, db: sqlite3.Connection) -> bool:
        def last_seq() -> int:
            if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'items'").fetchall():
                return 0
            return int(db.execute("SELECT ifnull(max(seq), 0) FROM items").fetchone()[0])

        return Pages(self.path).last_settled_item(last_seq()) > last_seq()

    def _connect(self, options: str) -> sqlite3.Connection:
        address = f"{self.path.absolute().as_uri()}?{options}"
        return sqlite3.connect(address, self._wait_s, uri=True, check_same_thread=False)


def free_bytes(folder: Path) -> int:
    """Some file systems state no size, which does not mean that they are full."""
    usage = shutil.disk_usage(folder)
    return usage.free if usage.total else UNSTATED_BYTES


def require_writable(data_dir: Path) -> None:
    """Ask before each use. SQLite maps a file into memory, and once the kernel has made the disk
    read-only, touching that can kill the process."""
    with suppress(FileNotFoundError):
        log_of(data_dir / FILE_NAME).open("r+b").close()


def damage_mark(path: Path, inode: int | None = None) -> Path:
    """It names the very file, so that a late mark can't condemn the journal that follows."""
    return path.with_name(f"{path.name}-damaged-{inode or _inode(path)}")


def _cause(folder: Path) -> str | None:
    """SQLite reports these as an I/O error, or a file that it can't open."""
    if not folder.is_dir():
        return "its folder is gone"
    if not os.access(folder, os.W_OK):
        return "the disk or folder is read-only"
    return "the disk is full" if free_bytes(folder) < FULL_BELOW_BYTES else None


def _inode(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_ino
    return 0
