"""Reads a camera on a thread of its own, so that a hung driver holds up nothing else."""

import threading
from collections import deque
from contextlib import closing

from cropline_hardware.cameras import Camera, Frame, OpenCamera
from cropline_hardware.cameras.isolated import IsolatedCamera
from cropline_hardware.errors import DeviceError

# When vision falls further behind, the oldest frames go; their items count as uninspected.
MAX_WAITING_FRAMES = 8
# A driver stuck in the kernel can't be killed, only left behind.
MAX_THREADS = 4
RELEASE_WITHIN_S = 0.5


class CameraReader:
    def __init__(self, open_camera: OpenCamera) -> None:
        """Raise `DeviceError` if the camera can't be opened now; later failures are reported."""
        self.ended = False
        self.frames_to_skip = 0
        """How many frames a live camera's driver drops before each one that it passes on."""
        self._open_camera = open_camera
        self._waiting: deque[Frame | DeviceError] = deque(maxlen=MAX_WAITING_FRAMES)
        self._threads: list[threading.Thread] = []
        self._retired = threading.Event()
        self._camera: Camera | None = None
        self._reopening = False
        self._start(open_camera())

    def take(self) -> list[Frame | DeviceError]:
        return [self._waiting.popleft() for _ in range(len(self._waiting))]

    def reopen(self) -> None:
        """Return at once. A camera may take many seconds to open, so that is not interrupted."""
        if self._reopening:
            return
        self._retired.set()
        self._abort()
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        if len(self._threads) < MAX_THREADS:
            self._start(None)

    def close(self) -> None:
        self._retired.set()
        for thread in self._threads[-1:]:
            thread.join(RELEASE_WITHIN_S)
            self._abort()
            thread.join(RELEASE_WITHIN_S)

    def _abort(self) -> None:
        if isinstance(self._camera, IsolatedCamera):
            self._camera.abort()

    def _start(self, camera: Camera | None) -> None:
        self._retired, self._camera, self._reopening = threading.Event(), camera, camera is None
        thread = threading.Thread(
            target=self._read, args=(camera, self._threads[-1:], self._retired), daemon=True
        )
        self._threads.append(thread)
        thread.start()

    def _read(
        self, camera: Camera | None, earlier: list[threading.Thread], retired: threading.Event
    ) -> None:
        for thread in earlier:
            thread.join(RELEASE_WITHIN_S)  # It has the device open, unless it is stuck.
        try:
            with closing(camera or self._open_again()) as opened:
                while not retired.is_set():
                    if isinstance(opened, IsolatedCamera):
                        opened.frames_to_skip = self.frames_to_skip
                    frame = opened.read()
                    if retired.is_set():
                        return
                    self._reopening = False
                    if frame is None:
                        self.ended = True
                        return
                    self._waiting.append(frame)
        except (DeviceError, OSError) as error:
            if not retired.is_set():
                self._waiting.append(DeviceError(str(error)))
                self._reopening = False

    def _open_again(self) -> Camera:
        self._camera = self._open_camera()
        # An isolated camera's first read has a time limit of its own, and may wait for its turn.
        self._reopening = isinstance(self._camera, IsolatedCamera)
        return self._camera
