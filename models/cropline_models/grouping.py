"""`--group-by`: which items are held out together."""

import re
import signal
import threading
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from cropline_models.dataset import Item
from cropline_models.errors import InputError

MAX_MATCHING_S = 3.0
_EXAMPLE = "Try one like 'lot\\d+'."


def group(items: Sequence[Item], pattern: str | None) -> list[int]:
    """A number for each item. Those whose names share the pattern's match have the same."""
    if pattern is None:
        return list(range(len(items)))
    try:
        with _processor_time(MAX_MATCHING_S):
            search = re.compile(pattern).search
            matches = [search(item.name) for item in items]
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(
            f"--group-by '{pattern}' is not a regular expression: {error}. {_EXAMPLE}"
        ) from None
    except TimeoutError:
        raise InputError(
            f"--group-by '{pattern}' takes over {MAX_MATCHING_S:g} s, as a repeat within a repeat "
            f"can. {_EXAMPLE}"
        ) from None
    if not any(matches):
        raise InputError(
            f"--group-by '{pattern}' matches no item's name. Make it match part of a name "
            f"such as {items[0].name}."
        )
    numbers: dict[Hashable, int] = {}
    keys = ((m.groups() or m.group()) if m else index for index, m in enumerate(matches))
    return [numbers.setdefault(key, len(numbers)) for key in keys]


@contextmanager
def _processor_time(limit_s: float) -> Iterator[None]:
    """Only a signal can stop `re`, and only the main thread gets one."""

    def stop(*_: object) -> None:
        raise TimeoutError

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, limit_s)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
