"""A bounded queue from the sorting loop to a thread that writes to the disk."""

from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")


class Waiting(Generic[T]):
    """When it is full the newest is refused. An entry stays until the writer is `done` with it."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._entries: deque[T] = deque()

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def full(self) -> bool:
        return len(self._entries) >= self._most

    def offer(self, entry: T) -> bool:
        if self.full:
            return False
        self._entries.append(entry)
        return True

    def oldest(self, most: int) -> list[T]:
        return [self._entries[n] for n in range(min(most, len(self._entries)))]

    def done(self, count: int) -> None:
        for _ in range(count):
            self._entries.popleft()
