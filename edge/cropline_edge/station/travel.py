"""What a sprayer knows of its own motion, from its feeds and from the ground that it sees."""

from cropline_edge.config.sprayer import MM_S_PER_KM_H, TravelSection
from cropline_edge.core.alarms import Alarms
from cropline_edge.core.belt_history import BeltHistory
from cropline_edge.core.sprayer.boom import Boom
from cropline_edge.station.feeds import Feeds
from cropline_hardware.motion.messages import Command, Report, Speed
from cropline_hardware.units import MS, SECOND

FIRST_FIX_WITHIN_NS = 5 * SECOND
MIN_COURSE_SPEED_MM_S = 300
MAX_CURVATURE = 1 / 500
OVERSPEED_SHARE = 1.1
WRONG_WAY_LOOKS = 5
MAX_UNSURE_MM = 5000
MAX_PIVOT_RAD = 0.08
MOVING_LOOKS = 8


class Travel:
    def __init__(self, section: TravelSection, feeds: Feeds, alarms: Alarms, now_ns: int) -> None:
        self.curvature = 0.0
        self.stale = section.source != "encoder"
        self._section, self._feeds, self._alarms = section, feeds, alarms
        self._stale_after_ns = round(section.stale_after_ms * MS)
        self._stale_at_ns = now_ns + FIRST_FIX_WITHIN_NS
        self._slow_enough_at_ns = 0
        self._forwards: bool | None = None  # As the cameras see it.
        self._wrong_way_looks = self._moving_looks = 0
        self._unsure_mm = self._pivoted_rad = 0.0
        self._yawed_at_ns = now_ns

    @property
    def may_spray(self) -> bool:
        """GPS gives the same speed in reverse, so after each stop the cameras must show the way."""
        return not self.stale and (self._section.source != "gps" or self._forwards is True)

    def on_ground_seen(
        self, camera: str, forwards: bool | None, travel_mm: float, now_ns: int
    ) -> None:
        self._moving_looks = 0
        self._forwards = self._forwards if forwards is None else forwards
        self._unsure_mm = 0 if self.may_spray else self._unsure_mm + abs(travel_mm)
        if self._unsure_mm > MAX_UNSURE_MM:
            message = (
                f"camera {camera!r} has not seen the ground move forwards for a while. "
                "If the machine is not reversing, check which way up the camera is."
            )
            self._alarms.flash("direction", message, now_ns, stops_feed=True)
        if forwards is None:
            return
        wrong = forwards != (travel_mm > 0) and self._section.source != "gps"
        self._wrong_way_looks = self._wrong_way_looks + 1 if wrong else 0
        if self._wrong_way_looks >= WRONG_WAY_LOOKS:
            message = (
                f"camera {camera!r} sees the ground move the wrong way. "
                "Check which way up it is, and the sign of the speed."
            )
            self._alarms.flash("direction", message, now_ns, stops_feed=True)

    def on_standing(self, camera: str, ground_moved: bool, now_ns: int) -> None:
        self._moving_looks = self._moving_looks + 1 if ground_moved else 0
        if self._moving_looks >= MOVING_LOOKS and self._section.source == "encoder":
            message = (
                f"camera {camera!r} sees the ground move while the wheel stands. Check the encoder."
            )
            self._alarms.flash("encoder", message, now_ns, stops_feed=True)

    def take_pivot_rad(self) -> float:
        """Return a turn on the spot, once it is too large to ignore."""
        if abs(self._pivoted_rad) < MAX_PIVOT_RAD:
            return 0.0
        pivoted_rad, self._pivoted_rad = self._pivoted_rad, 0.0
        return pivoted_rad

    def on_report(self, report: Report) -> None:
        top_mm_s = OVERSPEED_SHARE * self._section.speed_km_h * MM_S_PER_KM_H
        if report.speed_mm_s <= top_mm_s:
            self._slow_enough_at_ns = report.at_ns
        elif report.at_ns - self._slow_enough_at_ns > SECOND:
            self._alarms.flash("speed", "driving faster than travel.speed_km_h", report.at_ns)

    def step(self, now_ns: int, boom: Boom, history: BeltHistory) -> list[Command]:
        section, commands = self._section, list[Command]()
        for name, feed in self._feeds.items():
            delay_ns = round(getattr(section, name).delay_ms * MS)
            for arrived_at_ns, speed_mm_s, yaw_rad_s, place in feed.take():
                slow = abs(speed_mm_s) < section.min_speed_km_h * MM_S_PER_KM_H
                if name == "gps" and section.source == "gps":
                    self._forwards = None if slow else self._forwards
                    # A standing receiver still reports a little speed.
                    speed_mm_s *= 0 if slow else -1 if self._forwards is False else 1
                if name == section.source:
                    self.stale, self._stale_at_ns = False, arrived_at_ns + self._stale_after_ns
                    commands.append(Speed(arrived_at_ns - delay_ns, speed_mm_s, self.may_spray))
                if yaw_rad_s is not None:
                    since_s = min(arrived_at_ns - self._yawed_at_ns, self._stale_after_ns) / SECOND
                    on_the_spot = slow or abs(yaw_rad_s) > MAX_CURVATURE * abs(speed_mm_s)
                    self._pivoted_rad += yaw_rad_s * since_s * on_the_spot
                    self._yawed_at_ns = arrived_at_ns
                    self.curvature = 0.0 if on_the_spot else yaw_rad_s / speed_mm_s
                odometer_mm = history.belt_mm(min(arrived_at_ns - delay_ns, now_ns - 20 * MS))
                if place and speed_mm_s > MIN_COURSE_SPEED_MM_S and self._forwards and odometer_mm:
                    boom.on_fix(odometer_mm, place)
        self.curvature *= now_ns < self._yawed_at_ns + self._stale_after_ns
        silent = section.source != "encoder" and now_ns >= self._stale_at_ns
        self.stale |= silent
        message = f"the {section.source} gives no speed, so nothing is sprayed"
        self._alarms.set("stale-speed", message if silent else None, stops_feed=True)
        return commands
