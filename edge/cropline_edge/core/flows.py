"""Where one valve's air or spray really went, as the motion process has measured it."""

import math
from collections import deque
from typing import NamedTuple

from cropline_edge.core.spans import Span, without
from cropline_hardware.motion.messages import Flow

# Far more than pass between a valve's flow and the last record that it bears on.
KEPT_BURSTS = 256


class Burst(NamedTuple):
    began: Flow
    ended: Flow


class Flows:
    """Spans are odometer readings, at which something is before the nozzle."""

    def __init__(self, half_width_mm: float) -> None:
        self._half_width_mm = half_width_mm
        self._bursts: deque[Burst] = deque(maxlen=KEPT_BURSTS)

    def add(self, flow: Flow) -> None:
        if flow.on:
            self._bursts.append(Burst(flow, Flow(flow.pin, False, math.inf, math.inf)))
        elif self._bursts:
            self._bursts[-1] = self._bursts[-1]._replace(ended=flow)

    def surely_covered(self, span: Span) -> bool:
        half_mm = self._half_width_mm
        sure = [(on.most_mm - half_mm, off.least_mm + half_mm) for on, off in self._near(span)]
        return not without(span, sure)

    def may_have_touched(self, span: Span) -> bool:
        return bool(self._near(span))

    def _near(self, span: Span) -> list[Burst]:
        from_mm, to_mm = span[0] - self._half_width_mm, span[1] + self._half_width_mm
        return [b for b in self._bursts if b.began.least_mm < to_mm and b.ended.most_mm > from_mm]
