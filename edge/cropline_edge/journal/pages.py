"""Reads records straight from the pages of a journal that SQLite can no longer read.

The layout is that of https://www.sqlite.org/fileformat2.html. Records never change, so a row is
right in whichever version of its page it is found.
"""

import json
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple, NoReturn

PAGE_BYTES = 4096
_LOG_HEAD_BYTES, _FRAME_HEAD_BYTES = 32, 24
_TABLE_LEAF = 13
_MOST_LOCAL_BYTES, _LEAST_LOCAL_BYTES = PAGE_BYTES - 35, (PAGE_BYTES - 12) * 32 // 255 - 23
_MOST_ROW_BYTES = 10_000_000

Table = Literal["items", "periods"]


class Row(NamedTuple):
    table: Table
    seq: int
    record: str


class _Frame(NamedTuple):
    salt: int
    """It grows each time that the log starts over."""
    offset: int
    page: int
    commits: bool


def log_of(database: Path) -> Path:
    return database.with_name(f"{database.name}-wal")


class Pages:
    """The write-ahead log's pages, then the file's, each from the newest to the oldest.

    Closing any descriptor of a file drops the process's locks on it. So of a journal that is in
    use, ask only for `last_settled_item`, which reads nothing but the log.
    """

    def __init__(self, database: Path) -> None:
        self._database, self._log = database, log_of(database)
        self._frames = sorted(self._read_frames())
        self._offset_by_page = {frame.page: frame.offset for frame in self._frames}
        self._file_pages = -(-size_of(database) // PAGE_BYTES)

    def __len__(self) -> int:
        return len(self._frames) + self._file_pages

    @property
    def logged(self) -> int:
        return len(self._frames)

    def rows(self, place: int, after_seq: int = 0) -> Iterator[Row]:
        if place < self.logged:
            page = _read(self._log, self._frames[~place].offset)
        else:
            page = _read(self._database, (len(self) - 1 - place) * PAGE_BYTES)
        return self._rows_in(page, after_seq)

    def last_settled_item(self, after_seq: int) -> int:
        """Of those in the log that a later commit follows, which no power cut can have torn."""
        last_seq = after_seq
        for salt in {frame.salt for frame in self._frames}:
            frames = [frame for frame in self._frames if frame.salt == salt]
            ends = [place + 1 for place, frame in enumerate(frames) if frame.commits]
            for frame in frames[: ends[-2] if len(ends) > 1 else 0]:
                rows = self._rows_in(_read(self._log, frame.offset), last_seq, spilled=False)
                last_seq = max([last_seq, *(row.seq for row in rows if row.table == "items")])
        return last_seq

    def _read_frames(self) -> Iterator[_Frame]:
        frame_bytes = _FRAME_HEAD_BYTES + PAGE_BYTES
        for at in range(_LOG_HEAD_BYTES, size_of(self._log) - frame_bytes + 1, frame_bytes):
            page, pages_after_commit, salt = struct.unpack_from(">III", _read(self._log, at))
            yield _Frame(salt, at + _FRAME_HEAD_BYTES, page, bool(pages_after_commit))

    def _rows_in(self, page: bytes, after_seq: int, spilled: bool = True) -> Iterator[Row]:
        if page[0] != _TABLE_LEAF:
            return
        cells = min(int.from_bytes(page[3:5]), (PAGE_BYTES - 8) // 2)
        for at in sorted(struct.unpack_from(f">{cells}H", page, 8)):
            try:
                size, at = _varint(page, at)
                seq, at = _varint(page, at)
                if after_seq < seq < 2**48 and (spilled or size <= _MOST_LOCAL_BYTES):
                    yield _as_row(seq, self._payload(page, at, size))
            except (ValueError, IndexError):
                continue

    def _payload(self, page: bytes, at: int, size: int) -> bytes:
        if size <= _MOST_LOCAL_BYTES:
            return page[at : at + size]
        local = _LEAST_LOCAL_BYTES + (size - _LEAST_LOCAL_BYTES) % (PAGE_BYTES - 4)
        local = local if local <= _MOST_LOCAL_BYTES else _LEAST_LOCAL_BYTES
        payload, link = page[at : at + local], page[at + local : at + local + 4]
        while len(payload) < min(size, _MOST_ROW_BYTES) and (number := int.from_bytes(link)):
            if number in self._offset_by_page:
                page = _read(self._log, self._offset_by_page[number])
            else:
                page = _read(self._database, (number - 1) * PAGE_BYTES)
            payload, link = payload + page[4:], page[:4]
        return payload[:size]


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _read(path: Path, offset: int) -> bytes:
    """What a failing card can't give is blank."""
    try:
        file = os.open(path, os.O_RDONLY)
        try:
            return os.pread(file, PAGE_BYTES, offset).ljust(PAGE_BYTES, b"\0")
        finally:
            os.close(file)
    except OSError:
        return bytes(PAGE_BYTES)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    raise ValueError


def _as_row(seq: int, payload: bytes) -> Row:
    """A page does not name its table, so the record must tell."""
    text = payload[payload[0] :].decode("ascii")
    match json.loads(text, parse_constant=_refuse):
        case {"id": _, "seconds": _, "state": _}:
            return Row("periods", seq, text)
        case {"id": _} as record if "jpeg" not in record:
            return Row("items", seq, text)
    raise ValueError


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)
