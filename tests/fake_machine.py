"""Devices for the commissioning tests. The motion process loads the pins, so numpy stays lazy."""

import time
from pathlib import Path

from cropline_hardware.gpio import Edge
from cropline_hardware.gpio.fake import LoggedGpio
from cropline_hardware.units import MS

EJECTOR, EYE = 17, 24
OPEN_LAG_MS, CLOSE_LAG_MS = 23, 41


class BenchGpio(LoggedGpio):
    """Inputs come from lines of "pin level count" in a file. The jet blows a flag into the eye."""

    def __init__(self, folder, wiring):
        self.script, self.blown = Path(folder, "inputs").open(), []  # noqa: SIM115
        super().__init__(Path(folder, "gpio.log"), tuple, wiring)

    def write(self, pin, active):
        if pin == EJECTOR and self._outputs[pin] != active:
            lag_ms = OPEN_LAG_MS if active else CLOSE_LAG_MS
            self.blown.append(Edge(time.monotonic_ns() + lag_ms * MS, EYE, active, 0))
        super().write(pin, active)

    def edges(self):
        now_ns = time.monotonic_ns()
        rows = [map(int, line.split()) for line in self.script.readlines()]
        edges = [Edge(now_ns, pin, bool(level), count) for pin, level, count in rows]
        while self.blown and self.blown[0].at_ns <= now_ns:
            edges.append(self.blown.pop(0))
        return [edge for edge in edges if edge.pin in self._inputs]

    def close(self):
        super().close()
        self.script.close()


class BenchCamera:
    """Answers to exposure and focus as a real one does. It is sharpest at a focus of 4."""

    def __init__(self, camera, scene):
        self.camera, self.scene = camera, scene

    def read(self):
        import cv2

        from cropline_hardware.cameras import Frame

        time.sleep(0.01)
        bgr = cv2.convertScaleAbs(self.scene, alpha=(self.camera.exposure_us / 2000) ** (1 / 2.2))
        blur_px = 0.5 + abs((4 if self.camera.focus is None else self.camera.focus) - 4)
        return Frame(time.monotonic_ns(), cv2.GaussianBlur(bgr, (0, 0), blur_px))

    def close(self):
        pass
