"""Where the belt was when a frame was exposed."""

from bisect import bisect_left
from collections import deque

KEPT_SAMPLES = 500  # Five seconds of the motion process's reports.


class BeltHistory:
    def __init__(self) -> None:
        self._at_ns: deque[int] = deque(maxlen=KEPT_SAMPLES)
        self._belt_mm: deque[float] = deque(maxlen=KEPT_SAMPLES)

    def add(self, at_ns: int, belt_mm: float) -> None:
        self._at_ns.append(at_ns)
        self._belt_mm.append(belt_mm)

    def reaches(self, at_ns: int) -> bool:
        return bool(self._at_ns) and at_ns <= self._at_ns[-1]

    def belt_mm(self, at_ns: int) -> float | None:
        """Return None for a moment outside the history. A position is never guessed."""
        after = bisect_left(self._at_ns, at_ns)
        if not 0 < after < len(self._at_ns):
            return None
        before_ns, before_mm = self._at_ns[after - 1], self._belt_mm[after - 1]
        share = (at_ns - before_ns) / (self._at_ns[after] - before_ns)
        return before_mm + share * (self._belt_mm[after] - before_mm)
