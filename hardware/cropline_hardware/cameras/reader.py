"""Reads a camera on a thread of its own, so that a hung driver holds up nothing else."""

import threading
from collections import deque
from contextlib import closing

from cropline_hardware.cameras import Camera, Frame, OpenCamera
from cropline_hardware.errors import DeviceError

# When vision falls further behind, the oldest frames go; their items count as uninspected.
MAX_WAITING_FRAMES = 8
# A thread stuck in a driver can't be killed, only left behind.
MAX_THREADS = 4


class CameraReader:
    def __init__(self, open_camera: OpenCamera) -> None:
        """Raise `DeviceError` if the camera can't be opened now; later failures are reported."""
        self.ended = False
        self._open_camera = open_camera
        self._waiting: deque[Frame | DeviceError] = deque(maxlen=MAX_WAITING_FRAMES)
        self._threads: list[threading.Thread] = []
        self._retired = threading.Event()
        self._start(open_camera())

    def take(self) -> list[Frame | DeviceError]:
        return [self._waiting.popleft() for _ in range(len(self._waiting))]

    def reopen(self) -> None:
        self._retired.set()
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        if len(self._threads) < MAX_THREADS:
            self._start(None)

    def close(self) -> None:
        self._retired.set()
        self._threads[-1].join(1.0)

    def _start(self, camera: Camera | None) -> None:
        self._retired = threading.Event()
        thread = threading.Thread(
            target=self._read, args=(camera, self._threads[-1:], self._retired), daemon=True
        )
        self._threads.append(thread)
        thread.start()

    def _read(
        self, camera: Camera | None, earlier: list[threading.Thread], retired: threading.Event
    ) -> None:
        for thread in earlier:
            thread.join(0.5)  # It has the device open, unless it is stuck.
        try:
            with closing(camera or self._open_camera()) as opened:
                while (frame := opened.read()) and not retired.is_set():
                    self._waiting.append(frame)
                self.ended = frame is None
        except DeviceError as error:
            self._waiting.append(error)
