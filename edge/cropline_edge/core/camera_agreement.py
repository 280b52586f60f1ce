"""Compares what one camera sees in a lane with what the encoder and the photo-eye say."""

from collections import deque
from statistics import median

from cropline_edge.config.conveyor import BeltCamera, ConveyorConfig
from cropline_edge.core.alarms import HOLD_NS, Alarms
from cropline_edge.core.track import FRUIT_SHARE, Sighting, Track
from cropline_hardware.units import SECOND

WINDOW_NS = 10 * SECOND
STRAYS_WHILE_RUNNING, STRAYS_WHILE_STANDING = 10, 6
OFFSET_SAMPLES = 25
STANDING_MM = 0.5
# Of the belt's travel. Perspective gives far less, and jets miss long before.
MAX_SLIP_SHARE, SLIP_SAMPLES = 0.15, 50
# What moves by less than this share of it stays put: fruit on a stalled belt, or a patch of sun.
STILL_SHARE = 0.2
OUT_OF_STEP = (
    "sees things that don't move with the belt. Check the encoder or belt speed, "
    "and the camera's direction and field_mm."
)


class CameraAgreement:
    def __init__(
        self, camera: BeltCamera, lane: int, config: ConveyorConfig, alarms: Alarms
    ) -> None:
        self._camera, self._items, self._alarms = camera, config.items, alarms
        self._has_encoder = config.belt.encoder is not None
        self.disagrees_until_ns = 0
        self._key = f"tracking:{camera.name}:{lane}"
        self._looked_at_mm: float | None = None
        self._recent: deque[list[Sighting]] = deque(maxlen=3)
        self._strays: deque[tuple[int, float]] = deque()
        self._moves_ns: deque[int] = deque(maxlen=STRAYS_WHILE_STANDING)
        self._offsets_mm: deque[float] = deque(maxlen=OFFSET_SAMPLES)
        self._measured: deque[Track] = deque(maxlen=8)
        self._paced_at_mm, self._middles_mm = 0.0, list[float]()
        self._slip_shares: list[float] = []

    def belt_stood(self, sightings: list[Sighting], belt_mm: float, now_ns: int) -> bool:
        """Tell whether the belt has stood since the last look. Then nothing may have moved."""
        stood = self._looked_at_mm is not None and abs(belt_mm - self._looked_at_mm) < STANDING_MM
        before_mm = [each.middle_mm for earlier in self._recent for each in earlier]
        self._recent.append(sightings)
        if not stood:
            self._looked_at_mm = belt_mm
            self._moves_ns.clear()
            return False
        near_mm = self._items.min_length_mm / 8
        fruit = self._fruit_among(sightings)
        if any(all(abs(each.middle_mm - mm) > near_mm for mm in before_mm) for each in fruit):
            self._moves_ns.append(now_ns)
            if (
                len(self._moves_ns) == STRAYS_WHILE_STANDING
                and now_ns - self._moves_ns[0] < WINDOW_NS
            ):
                self.disagree(
                    "sees things move while the belt seems to stand. Check the encoder.", now_ns
                )
        return True

    def on_tracked(self, any_item: bool, stray: bool, belt_mm: float, now_ns: int) -> None:
        if any_item:
            self._strays.clear()
        elif stray:
            self._strays.append((now_ns, belt_mm))
            while now_ns - self._strays[0][0] > WINDOW_NS:
                self._strays.popleft()
            # Over a shorter stretch it may be scenery that the locator is about to learn.
            far = abs(belt_mm - self._strays[0][1]) > 3 * self._items.max_length_mm
            if far and len(self._strays) >= STRAYS_WHILE_RUNNING:
                self.disagree(OUT_OF_STEP, now_ns)

    def check_pace(self, sightings: list[Sighting], belt_mm: float, now_ns: int) -> None:
        """On a full belt some track lies under every sighting, so a wrong speed gives no strays."""
        travel_mm = belt_mm - self._paced_at_mm
        if abs(travel_mm) < self._items.min_length_mm / 4:
            return
        before_mm, self._paced_at_mm = self._middles_mm, belt_mm
        self._middles_mm = [each.middle_mm for each in self._fruit_among(sightings) if each.whole]
        for middle_mm in self._middles_mm if before_mm else ():
            slip_mm = min((middle_mm - mm for mm in before_mm), key=abs)
            if abs(slip_mm) < self._items.min_length_mm:  # Or it has only now come into view.
                self._slip_shares.append(slip_mm / travel_mm)
        if not sightings:  # What stayed put and then vanished was no fruit.
            self._slip_shares = [s for s in self._slip_shares if abs(s - 1) > STILL_SHARE]
        if len(self._slip_shares) >= SLIP_SAMPLES:
            if abs(median(self._slip_shares)) > MAX_SLIP_SHARE:
                self.disagree(OUT_OF_STEP, now_ns)
            self._slip_shares.clear()

    def follow_slide(self, track: Track, sighting: Sighting, belt_mm: float, now_ns: int) -> None:
        """Move an item that has rolled since the photo-eye. If all have, a distance is wrong."""
        shadow, shortest_mm = track.shadow, self._items.min_length_mm
        # Perspective displaces a fruit least in the middle of the picture.
        off_middle_mm = abs(belt_mm - sighting.middle_mm - self._camera.position_mm)
        if not shadow or shadow.growing or off_middle_mm > self._camera.field_mm / 6:
            return
        if (
            track.parted
            or not sighting.whole
            or not 0.85 < sighting.length_mm / track.length_mm < 1.3
        ):
            return
        offset_mm = sighting.middle_mm - (shadow.head_mm + shadow.tail_mm) / 2
        usual_mm = median(self._offsets_mm) if len(self._offsets_mm) >= 5 else 0.0
        if now_ns >= self.disagrees_until_ns:  # Or this may be another fruit altogether.
            # An encoder is more exact than the camera's place, but a set speed is not.
            track.slide(offset_mm - usual_mm * self._has_encoder)
        if track not in self._measured:
            self._measured.append(track)
            self._offsets_mm.append(offset_mm)
        if abs(usual_mm) > shortest_mm / 6:
            self.disagree(
                f"finds fruit {'behind' if usual_mm > 0 else 'ahead of'} where the photo-eye puts "
                "them, so jets would miss. Check mm_per_pulse or the speed, then position_mm.",
                now_ns,
            )

    def _fruit_among(self, sightings: list[Sighting]) -> list[Sighting]:
        return [s for s in sightings if s.length_mm >= FRUIT_SHARE * self._items.min_length_mm]

    def disagree(self, message: str, now_ns: int) -> None:
        text = f"camera {self._camera.name!r} {message}"
        self.disagrees_until_ns = now_ns + HOLD_NS
        self._alarms.flash(self._key, text, now_ns, stops_feed=True)
