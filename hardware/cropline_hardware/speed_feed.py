"""Speed that comes as messages: from a GPS receiver on a serial port, or from a robot."""

import contextlib
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from pathlib import Path
from typing import NamedTuple, Protocol

import pynmea2
import serial

from cropline_hardware.errors import DeviceError

MM_S_A_KNOT = 1_852_000 / 3600
MAX_SPEED_MM_S = 30_000
MAX_SENTENCE_BYTES = 200
MAX_WAITING_FIXES = 64
REOPEN_AFTER_S = 1.0


class Fix(NamedTuple):
    arrived_at_ns: int
    speed_mm_s: float  # A robot's is negative in reverse. GPS can't tell.
    yaw_rad_s: float | None = None
    place: tuple[float, float, float] | None = None  # Longitude, latitude and course, in degrees.


class SpeedFeed(Protocol):
    def take(self) -> list[Fix]: ...


def read_sentence(sentence: bytes, arrived_at_ns: int) -> Fix | None:
    """Return the fix in an RMC sentence. Anything else, damaged or only estimated is None."""
    try:
        rmc = pynmea2.parse(sentence.decode("ascii").strip(), check=True)
        if (
            not isinstance(rmc, pynmea2.RMC)
            or rmc.status != "A"
            or rmc.data[11:12] in (["E"], ["N"])
        ):
            return None
        speed_mm_s, course_deg = float(rmc.spd_over_grnd) * MM_S_A_KNOT, rmc.true_course
        place = None if course_deg is None else (rmc.longitude, rmc.latitude, float(course_deg))
    except (ValueError, TypeError, IndexError, KeyError):
        return None
    east_deg, north_deg, course_deg = place or (0, 0, 0)
    on_earth = abs(east_deg) <= 180 and abs(north_deg) < 90 and 0 <= course_deg <= 360
    sound = on_earth and 0 <= speed_mm_s <= MAX_SPEED_MM_S
    return Fix(arrived_at_ns, speed_mm_s, None, place) if sound else None


class ThreadedFeed(ABC):
    """Listens on a thread of its own, so that each fix is stamped as it arrives."""

    def __init__(self) -> None:
        self._fixes: deque[Fix] = deque(maxlen=MAX_WAITING_FIXES)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._read, name="speed", daemon=True)
        self._thread.start()

    def take(self) -> list[Fix]:
        return [self._fixes.popleft() for _ in range(len(self._fixes))]

    def close(self) -> None:
        self._closing.set()
        self._thread.join(1.0)

    @abstractmethod
    def _read(self) -> None: ...


class SerialGps(ThreadedFeed):
    def __init__(self, port: Path, baud: int) -> None:
        try:
            self._port = serial.Serial(str(port), baud, timeout=0.2, exclusive=True)
        except (OSError, ValueError) as error:
            raise DeviceError(
                f"can't open the GPS at {port}: {error}. Check the port, that gpsd does not hold "
                "it, and that this user is in `dialout`."
            ) from None
        super().__init__()

    def _read(self) -> None:
        while not self._closing.is_set():
            # An unplugged receiver shows as stale speed, and is tried again.
            with contextlib.suppress(OSError), self._port as port:
                sentence = b""
                while not self._closing.is_set():
                    sentence = sentence[-MAX_SENTENCE_BYTES:] + port.readline(MAX_SENTENCE_BYTES)
                    if sentence.endswith(b"\n"):
                        self._fixes += filter(None, [read_sentence(sentence, time.monotonic_ns())])
                        sentence = b""
            self._closing.wait(REOPEN_AFTER_S)
        self._port.close()
