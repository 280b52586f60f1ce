"""Keeps one sender from taking all of a receiver's time."""

from collections import Counter


class RateLimit:
    """It counts anew each second, so it remembers no more senders than a second can bring."""

    def __init__(self, most_a_second: int) -> None:
        self._most, self._second = most_a_second, 0
        self._counts: Counter[str] = Counter()

    def admits(self, sender: str, now_s: float) -> bool:
        if int(now_s) != self._second:
            self._second, self._counts = int(now_s), Counter()
        self._counts[sender] += 1
        return self._counts[sender] <= self._most
