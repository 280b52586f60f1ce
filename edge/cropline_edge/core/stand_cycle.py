"""One item's round of the stand: when to turn, and which frames are its views."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from cropline_edge.config.stand import StandConfig
from cropline_edge.core.item import Item, View
from cropline_hardware.motion.messages import Stopped, Turn
from cropline_hardware.units import MS, SECOND

# A turn is sent this long before its time, to be there when it is due.
SEND_AHEAD_NS = 15 * MS
FRAME_JITTER_NS = 2 * MS
GIVE_UP_AFTER_NS = 2 * SECOND
NEVER_NS = 2**63


class FrameBeat:
    """A camera's rhythm. Knowing it, the stand can move on before the frame has been delivered."""

    def __init__(self) -> None:
        self._exposed_at_ns: deque[int] = deque(maxlen=8)
        self._spread_ns = 0

    def add(self, exposed_at_ns: int, spread_ns: int) -> None:
        self._exposed_at_ns.append(exposed_at_ns)
        self._spread_ns = spread_ns

    def exposed_by_ns(self, from_ns: int) -> int:
        """Return when the first exposure that begins after `from_ns` should be over."""
        if len(self._exposed_at_ns) < 3:
            return NEVER_NS
        interval_ns = median(after - before for before, after in pairwise(self._exposed_at_ns))
        margin_ns, last_ns = self._spread_ns + FRAME_JITTER_NS, self._exposed_at_ns[-1]
        frames = math.ceil((from_ns + margin_ns - last_ns) / interval_ns)
        return round(last_ns + frames * interval_ns) + margin_ns


@dataclass
class Stay:
    stop: int
    still_from_ns: int
    still_until_ns: int = NEVER_NS


class Cycle:
    def __init__(
        self, config: StandConfig, item: Item, beats: dict[str, FrameBeat], now_ns: int
    ) -> None:
        self.item = item
        self.fault: str | None = None
        self.at_rest = False
        """No more turning is to come."""
        self._config, self._beats = config, beats
        self._stays: list[Stay] = []
        self._heading_for: int | None = 1  # A stop, or None for home.
        self._turning = False
        slowest_s = max(
            3 * camera.frame_interval_s + (camera.kind == "rtsp") * camera.latency_ms / 1000
            for camera in config.camera
        )
        self._patience_ns = GIVE_UP_AFTER_NS + round(slowest_s * SECOND)
        self._began_at_ns = now_ns

    def begin(self) -> Turn | None:
        if self._config.home_switch:
            self._turning = True
            return Turn(None)  # It takes no time, unless the stand has yet to find its home.
        self._stays.append(Stay(1, self._began_at_ns))
        return None

    def on_stopped(self, stopped: Stopped) -> None:
        self._turning = False
        if stopped.result != "ok":
            self.abort(stopped.result)
        elif self._heading_for is None:
            self.at_rest = True
        else:
            moved = bool(self._stays) or stopped.at_ns - self._began_at_ns > 100 * MS
            settle_ns = round(self._config.stand.settle_ms * MS) if moved else 0
            self._stays.append(Stay(self._heading_for, stopped.at_ns + settle_ns))

    def abort(self, fault: str) -> None:
        self.fault = self.fault or fault
        self._heading_for, self.at_rest = None, not self._turning

    def view_in(self, camera: str, began_ns: int, ended_ns: int) -> View | None:
        """Return the view that a frame gives, if the stand was still for its whole exposure."""
        for stay in self._stays:
            view = self.item.views[camera, stay.stop]
            still = stay.still_from_ns <= began_ns and ended_ns <= stay.still_until_ns
            if still and view.problem == "no-frame":
                return view
        return None

    def advance(self, now_ns: int) -> Turn | None:
        if self._turning or self.at_rest:
            return None
        stand, stay = self._config.stand, self._stays[-1]
        may_stop = stand.stop_early and self.item.rule.scheme.first_reject_decides
        if may_stop and self.item.decide().verdict == "reject":
            for view in self.item.views.values():
                if view.problem == "no-frame" and view.number >= stay.stop:
                    view.problem = "skipped"
            return self._leave(None, now_ns)
        first_round = len(self._stays) < stand.stops
        if self._lacks_views(stay.stop):
            if now_ns > stay.still_from_ns + self._patience_ns:
                return self._leave(None, now_ns)
            steady = first_round and all(camera.follows_motion for camera in self._config.camera)
            done_ns = max(beat.exposed_by_ns(stay.still_from_ns) for beat in self._beats.values())
            if not steady or now_ns < done_ns - SEND_AHEAD_NS:
                return None
            now_ns = max(now_ns, done_ns)
        # After the first round, the stand comes back to any stop whose frame was lost.
        ahead = [(stay.stop + n) % stand.stops + 1 for n in range(stand.stops - 1)]
        return self._leave(next(filter(self._lacks_views, ahead), None), now_ns)

    def _lacks_views(self, stop: int) -> bool:
        return any(self.item.views[camera, stop].problem == "no-frame" for camera in self._beats)

    def _leave(self, stop: int | None, at_ns: int) -> Turn | None:
        stay, self._heading_for = self._stays[-1], stop
        if stop is None and not self._config.home_switch:
            self.at_rest = True
            return None
        stay.still_until_ns, self._turning = at_ns, True
        by_deg = None if stop is None else (stop - stay.stop) * self._config.stand.turn_deg % 360
        return Turn(by_deg, at_ns)
