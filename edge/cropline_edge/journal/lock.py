"""Only one station at a time may write to a data folder, and only one uplink read from it."""

import fcntl
import os
from contextlib import ExitStack
from pathlib import Path

from cropline_models.errors import InputError


class StationRunning(InputError):
    pass


class UplinkTaken(InputError):
    pass


def lock_station(data_dir: Path) -> ExitStack:
    """The lock lasts until it is closed. It is on the folder, so a read-only disk gives it too."""
    data_dir.mkdir(parents=True, exist_ok=True)
    taken = f"another station is using {data_dir}. Stop it, or choose another folder."
    return _lock(os.open(data_dir, os.O_RDONLY), StationRunning(taken))


def lock_uplink(data_dir: Path) -> ExitStack:
    data_dir.mkdir(parents=True, exist_ok=True)
    file = os.open(data_dir / "uplink.lock", os.O_RDONLY | os.O_CREAT, 0o666)
    return _lock(file, UplinkTaken(f"another uplink is using {data_dir}. Stop it first."))


def _lock(descriptor: int, refusal: InputError) -> ExitStack:
    with ExitStack() as held:
        held.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise refusal from None
        return held.pop_all()
