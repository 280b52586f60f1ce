"""Notices a camera that blocks, repeats its last frame or returns black."""

from cropline_hardware.cameras import Frame
from cropline_hardware.units import MS, SECOND

BLACK_LEVEL = 8
SAMPLES_ACROSS = 24
BLIND_AFTER_NS = 500 * MS
START_WITHIN_NS = 5 * SECOND
REOPEN_EVERY_NS = 3 * SECOND
SILENT = "gives no frames"


class CameraHealth:
    def __init__(self, fps: float, live: bool, now_ns: int) -> None:
        self.started = False
        self._live = live
        self._patience_ns = max(BLIND_AFTER_NS, round(3 * SECOND / fps))
        self._blind_at_ns = now_ns + max(START_WITHIN_NS, self._patience_ns)
        self._reopen_at_ns = 0
        self._symptom = SILENT
        self._last_sample = b""
        self._last_exposed_at_ns = -1

    @property
    def well(self) -> bool:
        """Its latest frame was usable."""
        return self._symptom == SILENT

    def usable(self, frame: Frame, now_ns: int) -> bool:
        step_px = max(len(frame.bgr) // SAMPLES_ACROSS, 1)
        sample = frame.bgr[::step_px, ::step_px]
        previous, self._last_sample = self._last_sample, sample.tobytes()
        repeated = self._live and previous == self._last_sample
        if sample.max() <= BLACK_LEVEL:
            self._symptom = "gives black frames"
        elif repeated or frame.exposed_at_ns <= self._last_exposed_at_ns:
            self._symptom = "repeats its last frame"
        elif now_ns - frame.exposed_at_ns > 4 * self._patience_ns:
            self._symptom = "gives stale frames"
        else:
            self.started, self._symptom = True, SILENT
            self._last_exposed_at_ns = frame.exposed_at_ns
            self._blind_at_ns = now_ns + self._patience_ns
            return True
        return False

    def failed(self, error: str) -> None:
        self._symptom = f"failed: {error}"

    def blindness(self, now_ns: int) -> str | None:
        """Say what is wrong, once the camera has gone too long without a usable frame."""
        return self._symptom if now_ns >= self._blind_at_ns else None

    def reopen_due(self, now_ns: int) -> bool:
        if now_ns < max(self._blind_at_ns, self._reopen_at_ns):
            return False
        self._reopen_at_ns = now_ns + REOPEN_EVERY_NS
        return True
