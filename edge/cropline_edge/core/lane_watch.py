"""Signs that a lane is no longer sorting, although no single part has reported a failure."""

from collections.abc import Iterable

from cropline_edge.config.conveyor import ConveyorConfig
from cropline_edge.core.alarms import Alarms
from cropline_edge.core.item import Record
from cropline_edge.core.photo_eye import JAM_LENGTHS
from cropline_edge.core.track import Track
from cropline_hardware.units import SECOND

UNINSPECTED_RUN, UNINSPECTED_RUN_NS = 10, 2 * SECOND
MISSED_BY_EYE_RUN = 5


class LaneWatch:
    def __init__(self, config: ConveyorConfig, lane: int, alarms: Alarms) -> None:
        self._name, self._alarms = f"lane {lane}", alarms
        self._has_eye = config.eye_on(lane) is not None
        self._max_length_mm = config.items.max_length_mm
        self._uninspected = self._uninspected_since_ns = self._missed_by_eye = 0

    def on_record(self, record: Record, now_ns: int) -> None:
        if not self._uninspected:
            self._uninspected_since_ns = now_ns
        self._uninspected = self._uninspected + 1 if record["verdict"] == "uninspected" else 0
        if (
            self._uninspected >= UNINSPECTED_RUN
            and now_ns - self._uninspected_since_ns >= UNINSPECTED_RUN_NS
        ):
            message = f"{self._name}: every item is uninspected; the records give the reason"
            self._alarms.flash(f"uninspected:{self._name}", message, now_ns, stops_feed=True)
        if record["ejector_fault"] not in (None, "stopped"):
            what = "was not ejected" if record["outlet"] else "may have gone astray"
            message = f"{self._name}: an item {what} ({record['ejector_fault']})"
            self._alarms.flash(f"ejector:{self._name}", message, now_ns)
        missed = self._has_eye and record["found_by"] == "camera"
        self._missed_by_eye = self._missed_by_eye + 1 if missed else 0
        message = f"{self._name}: the cameras find items that the photo-eye misses. Check its aim."
        dead = self._missed_by_eye >= MISSED_BY_EYE_RUN
        self._alarms.set(f"photo-eye:{self._name}", message if dead else None)

    def on_unseen(self, now_ns: int) -> None:
        message = f"{self._name}: the cameras lost the belt, so fruit may have passed unseen"
        self._alarms.flash(f"unseen:{self._name}", message, now_ns, stops_feed=True)

    def on_tracks(self, tracks: Iterable[Track], eye_stuck: bool) -> None:
        longest_mm = JAM_LENGTHS * self._max_length_mm
        jammed = eye_stuck or any(t.growing and t.length_mm > longest_mm for t in tracks)
        message = f"{self._name}: an item has no end. Look for a jam or a dirty photo-eye."
        self._alarms.set(f"jam:{self._name}", message if jammed else None, stops_feed=True)
