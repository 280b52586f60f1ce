"""Accounts for the ground: what was covered, sprayed and not inspected, and the litres used."""

from collections import defaultdict, deque

from cropline_edge.config.sprayer import Nozzle, SprayerConfig
from cropline_edge.core.item import Record
from cropline_edge.core.spans import Span, without
from cropline_edge.core.sprayer.globe import Globe
from cropline_edge.core.sprayer.path import Path
from cropline_edge.core.sprayer.plants import Plant

STRIP_MM = 2000.0
MAX_SHAPES = 200  # So that a record fits in a message.
MIN_GAP_MM = 10.0
MM2_A_M2 = 1e6


class Coverage:
    def __init__(self, config: SprayerConfig, path: Path, globe: Globe) -> None:
        self._nozzles, self._path, self._globe = config.ejector, path, globe
        # Banks on separate bars pass over the same ground, which counts once.
        self._tracks: list[Nozzle] = []
        for nozzle in config.ejector:
            if all(abs(nozzle.y_mm - each.y_mm) > each.width_mm / 2 for each in self._tracks):
                self._tracks.append(nozzle)
        self._seen: dict[int, deque[Span]] = {each.pin: deque(maxlen=64) for each in self._tracks}
        self._sprayed = {each.pin: deque[Span](maxlen=16) for each in config.ejector}
        self._start_mm = self._end_mm = 0.0
        self._off: list[Span] = []
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._litres: defaultdict[str, float] = defaultdict(float)
        self._shapes: list[Record] = []

    def seen(self, nozzle: Nozzle, span: Span) -> None:
        if (spans := self._seen.get(nozzle.pin)) is not None:
            _extend(spans, span)

    def driven(self, to_mm: float, speed_mm_s: float, spraying: bool) -> None:
        span, self._end_mm = (self._end_mm, to_mm), to_mm
        if not spraying:
            _extend(self._off, span)
            return
        minutes = (span[1] - span[0]) / speed_mm_s / 60
        self._sums["blanket_litres"] += minutes * sum(each.flow_l_min for each in self._nozzles)

    def sprayed(self, nozzle: Nozzle, span: Span, speed_mm_s: float) -> None:
        for new in without(span, self._sprayed[nozzle.pin]):
            self._litres[nozzle.outlet] += (new[1] - new[0]) / speed_mm_s / 60 * nozzle.flow_l_min
            self._add("sprayed", nozzle, new)
        self._sprayed[nozzle.pin].append(span)

    def held_off(self, span: Span) -> None:
        """The way back from reversing is not sprayed, and it may not have been the same ground."""
        for nozzle in self._tracks:
            self._sums["covered_m2"] += self._area_m2(nozzle, span)
            self._add("uninspected", nozzle, span)

    def undecided(self, plant: Plant) -> None:
        corners = [
            complex(x * plant.half_length_mm, y * plant.half_width_mm)
            for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))
        ]
        heading = self._path.now.heading
        self._sums["uninspected_m2"] += 4 * plant.half_length_mm * plant.half_width_mm / MM2_A_M2
        self._shape("uninspected", None, [plant.place + corner * heading for corner in corners])

    def take_strip(self, even_if_short: bool = False) -> Record | None:
        strip = self._start_mm, self._end_mm
        full = strip[1] - strip[0] >= STRIP_MM or len(self._shapes) >= MAX_SHAPES
        if not full and not (even_if_short and (strip[1] > strip[0] or self._shapes)):
            return None
        for nozzle in self._tracks:
            self._sums["covered_m2"] += self._area_m2(nozzle, strip)
            served = [part for seen in self._seen[nozzle.pin] for part in without(seen, self._off)]
            for gap in without(strip, served):
                if gap[1] - gap[0] >= MIN_GAP_MM:
                    self._add("uninspected", nozzle, gap)
        sides_mm = [
            each.y_mm + side * each.width_mm / 2 for each in self._tracks for side in (-1, 1)
        ]
        self._shape(
            "covered",
            None,
            self._outline(self._tracks[0].x_mm, min(sides_mm), max(sides_mm), strip),
        )
        keys = "covered_m2", "sprayed_m2", "uninspected_m2", "blanket_litres"
        record = {
            "kind": "ground",
            **{key: round(self._sums[key], 6) for key in keys},
            "litres": {bank: round(litres, 6) for bank, litres in self._litres.items()},
            "georeferenced": self._globe.fixed,
            "shapes": self._shapes,
        }
        self._start_mm, self._off, self._shapes = strip[1], [], []
        self._sums, self._litres = defaultdict(float), defaultdict(float)
        return record

    def _add(self, what: str, nozzle: Nozzle, span: Span) -> None:
        self._sums[f"{what}_m2"] += self._area_m2(nozzle, span)
        right_mm, left_mm = nozzle.y_mm - nozzle.width_mm / 2, nozzle.y_mm + nozzle.width_mm / 2
        bank = nozzle.outlet if what == "sprayed" else None
        self._shape(what, bank, self._outline(nozzle.x_mm, right_mm, left_mm, span))

    def _area_m2(self, nozzle: Nozzle, span: Span) -> float:
        rate = self._path.now.ground_rate(nozzle.y_mm)
        return (span[1] - span[0]) * rate * nozzle.width_mm / MM2_A_M2

    def _outline(self, x_mm: float, right_mm: float, left_mm: float, span: Span) -> list[complex]:
        start, end = map(self._path.at, span)
        corners = (start, right_mm), (end, right_mm), (end, left_mm), (start, left_mm)
        return [pose.to_world(complex(x_mm, y_mm)) for pose, y_mm in corners]

    def _shape(self, what: str, bank: str | None, corners: list[complex]) -> None:
        self._shapes.append(
            {"what": what, "bank": bank, "corners": list(map(self._globe.degrees, corners))}
        )


def _extend(spans: "list[Span] | deque[Span]", span: Span) -> None:
    if spans and span[0] <= spans[-1][1] and span[1] >= spans[-1][0]:
        spans[-1] = min(spans[-1][0], span[0]), max(spans[-1][1], span[1])
    else:
        spans.append(span)
