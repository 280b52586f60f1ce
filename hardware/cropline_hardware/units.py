"""Control code keeps time as integer nanoseconds on the monotonic clock."""

from collections.abc import Callable

MS = 1_000_000
SECOND = 1_000_000_000

Clock = Callable[[], int]
