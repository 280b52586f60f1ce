"""A station's recent rates, and its temperature."""

from collections import deque
from pathlib import Path

WINDOW_S = 30.0
THERMAL_ZONE = Path("/sys/class/thermal/thermal_zone0/temp")


class Rates:
    def __init__(self, now_s: float) -> None:
        self._marks = deque([(now_s, 0, 0)])

    def update(self, now_s: float, items: int, rejected: int) -> tuple[float, float]:
        """Take the totals so far. Return items a second, and the share of them rejected."""
        self._marks.append((now_s, items, rejected))
        while len(self._marks) > 2 and now_s - self._marks[1][0] >= WINDOW_S:
            self._marks.popleft()
        then_s, items_then, rejected_then = self._marks[0]
        passing = items - items_then
        share = min((rejected - rejected_then) / max(passing, 1), 1.0)
        return round(passing / max(now_s - then_s, 1.0), 2), round(share, 4)


def temperature_c() -> float | None:
    try:
        return round(int(THERMAL_ZONE.read_text()) / 1000, 1)
    except (OSError, ValueError):
        return None
