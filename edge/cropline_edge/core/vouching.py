"""Keeps a record from naming an outlet while the belt may not be where it seems."""

from collections import deque

from cropline_edge.config.schema import END
from cropline_edge.core.item import Finished
from cropline_edge.core.slip import Slip
from cropline_hardware.motion.messages import Report
from cropline_hardware.units import SECOND

# Without an encoder, a record waits this long for a further fruit to bear the belt's speed out.
LONGEST_WAIT_NS = 5 * SECOND


class Vouching:
    def __init__(self, slip: Slip | None) -> None:
        self._slip = slip
        self._waiting: deque[tuple[Report, Finished]] = deque()
        self._doubted: set[int] = set()  # By the items' numbers.

    def doubt(self, outlets_by_item: dict[int, str]) -> None:
        """Take the items still on the belt. If any has a jet, that may hit any of the others."""
        outlets_by_item |= {f.record["number"]: f.record["outlet"] for _, f in self._waiting}
        if set(outlets_by_item.values()) != {END}:
            self._doubted.update(outlets_by_item)

    def add(self, finished: Finished, ended_by: Report) -> None:
        self._waiting.append((ended_by, finished))

    def take(self, now_ns: int) -> list[Finished]:
        ready = []
        while self._waiting and not self._must_wait(*self._waiting[0], now_ns):
            ready.append(self._next())
        return ready

    def take_all(self) -> list[Finished]:
        return [self._next() for _ in range(len(self._waiting))]

    def _must_wait(self, ended_by: Report, finished: Finished, now_ns: int) -> bool:
        if not self._slip or finished.record["number"] in self._doubted:
            return False
        patient = now_ns - ended_by.at_ns < LONGEST_WAIT_NS
        return patient and self._slip.borne_out_to_mm < ended_by.belt_mm

    def _next(self) -> Finished:
        _, finished = self._waiting.popleft()
        if (record := finished.record)["number"] in self._doubted:
            self._doubted.remove(record["number"])
            record.update(outlet=None, ejector_fault="out-of-step")
        return finished
