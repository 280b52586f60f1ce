"""Only one station at a time may write to a data folder."""

import fcntl
from pathlib import Path
from typing import BinaryIO

from cropline_models.errors import InputError


class StationRunning(InputError):
    pass


def lock_station(data_dir: Path) -> BinaryIO:
    """The lock lasts until the file is closed."""
    data_dir.mkdir(parents=True, exist_ok=True)
    lock = (data_dir / "station.lock").open("wb")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise StationRunning(
            f"another station is using {data_dir}. Stop it, or choose another folder."
        ) from None
    return lock
