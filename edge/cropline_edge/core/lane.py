"""One lane of a conveyor: follows items, asks for their views, routes and records them.

An item's route always reflects what is known so far, so it starts as the fallback outlet. Whether
a change came in time is for the motion process to say; the record follows its answer.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from cropline_edge.config.conveyor import BeltCamera, ConveyorConfig
from cropline_edge.config.schema import END
from cropline_edge.core.alarms import Alarms
from cropline_edge.core.camera_agreement import OUT_OF_STEP, CameraAgreement
from cropline_edge.core.geometry import Zone, last_chance_mm, pulse_for, view_zones, zone_length_mm
from cropline_edge.core.item import Finished, Item, Rule, View
from cropline_edge.core.jets import Jets
from cropline_edge.core.lane_watch import LaneWatch
from cropline_edge.core.photo_eye import PhotoEye
from cropline_edge.core.slip import Slip
from cropline_edge.core.track import Sighting, Track
from cropline_edge.core.tracker import Tracker
from cropline_edge.core.unseen import Unseen
from cropline_edge.core.vouching import Vouching
from cropline_hardware.motion.messages import EyeEdge, Flow, Outcome, Report, Route

REROUTE_MM = 1.0
# A rotten end can have the colour of the belt. What is left of the fruit must not pass for it.
WHOLE_SHARE = 0.8


class BeltItem(Item):
    def __init__(
        self, number: int, rule: Rule, views: dict[str, int], now_ns: int, lane: int, track: Track
    ) -> None:
        super().__init__(number, rule, views, now_ns)
        self.lane, self.track = lane, track
        self.outlets: list[str] = []  # One for each revision of its route.
        self.routed_span_mm = (0.0, 0.0)
        self.graded: tuple[str | None, str] | None = None  # A doubt, and the outlet with that.

    @property
    def doubt(self) -> str | None:
        if self.track.unseen:
            return "unseen"
        return "double" if self.track.double else "cut-off" if self.track.growing else None


class ViewRequest(NamedTuple):
    item: BeltItem
    view: View
    sighting: Sighting


class Lane:
    def __init__(
        self,
        config: ConveyorConfig,
        number: int,
        rule: Rule,
        numbers: Iterator[int],
        alarms: Alarms,
        send: Callable[[Route], None],
    ) -> None:
        self.number = number
        self.items: dict[int, BeltItem] = {}
        self.rule = rule
        self._config, self._numbers, self._send = config, numbers, send
        self._ejectors = {ejector.outlet: ejector for ejector in config.ejectors_on(number)}
        self._watch = LaneWatch(config, number, alarms)
        self._item_by_track: dict[Track, BeltItem] = {}
        self._now_ns = 0
        eye, cameras = config.eye_on(number), config.cameras_over(number)
        frame_mm = config.belt.speed_mm_s / min(camera.fps for camera in cameras)
        # `check` leaves time to change the route of the longest item at its last view.
        last_view_mm = max(view_zones(camera, config.items)[-1].aim_mm for camera in cameras)
        part_by_mm = last_view_mm + config.items.max_length_mm / 2
        self._tracker = Tracker(config.items, frame_mm, part_by_mm)
        self._eye = PhotoEye(eye, config.items) if eye else None
        self._agreements = {
            camera.name: CameraAgreement(camera, number, config, alarms) for camera in cameras
        }
        self._zones = {camera.name: self._timed_zones(camera) for camera in cameras}
        self._out_of_sight_mm = max(camera.position_mm + camera.field_mm / 2 for camera in cameras)
        # In shadow mode there may be no ejector; the views then get a second of travel.
        self._gone_mm = max(
            (ejector.position_mm for ejector in self._ejectors.values()),
            default=self._out_of_sight_mm + config.belt.speed_mm_s,
        )
        self._jets = Jets(config.ejectors_on(number), config.items)
        # A trial aims no jet, so its speed may be a guess. A recording can't fail; it ends.
        self._slip = None if config.belt.encoder or config.station.shadow else Slip(config.items)
        self._vouching = Vouching(self._slip)
        self._unseen = None
        if not (eye or all(camera.recorded for camera in cameras)):
            chances_mm = [last_chance_mm(each, config) for each in self._ejectors.values()]
            deadline_mm = min(chances_mm, default=self._gone_mm - config.items.max_length_mm / 2)
            self._unseen = Unseen(config.items, deadline_mm, frame_mm)

    def on_report(self, report: Report) -> list[Finished]:
        self._now_ns = report.at_ns
        if self._slip and not report.speed_mm_s:
            self._slip.on_stop(report.belt_mm)
        if self._out_of_step or (self._slip and self._slip.lost(report.belt_mm)):
            self._vouching.doubt({n: item.outlets[-1] for n, item in self.items.items()})
        for event in report.events:
            if isinstance(event, Flow):
                self._jets.add(event)
            elif isinstance(event, Outcome) and event.item in self.items:
                self._vouching.add(self._finish(self.items.pop(event.item), event), report)
            elif isinstance(event, EyeEdge) and self._eye and event.pin == self._eye.pin:
                self._eye.edge(event.blocked, event.belt_mm)
        for shadow in self._eye.shadows(report.belt_mm) if self._eye else ():
            for track in self._tracker.shadowed(shadow, report.belt_mm):
                self._update(track)
        tracks = self._tracker.tracks
        for stretch in self._unseen.sweep(report.belt_mm, tracks) if self._unseen else ():
            self._watch.on_unseen(report.at_ns)
            self._update(stretch)
            if not stretch.growing:
                del self._item_by_track[stretch]
        self._forget_before(report.belt_mm - self._gone_mm - self._config.items.max_length_mm)
        self._watch.on_tracks(tracks, bool(self._eye and self._eye.stuck))
        finished = self._vouching.take(report.at_ns)
        for each in finished:
            self._watch.on_record(each.record, report.at_ns)
        return finished

    @property
    def _out_of_step(self) -> bool:
        if self._slip and self._slip.astray:
            return True
        return any(self._now_ns < each.disagrees_until_ns for each in self._agreements.values())

    def abandon(self) -> list[Finished]:
        items, self.items = self.items.values(), {}
        return self._vouching.take_all() + [
            self._finish(item, Outcome(item.number, len(item.outlets) - 1, None, "stopped", None))
            for item in items
        ]

    def awaits_frame(self, camera: BeltCamera, belt_mm: float) -> bool:
        """Tell whether a frame exposed at this reading could settle a track or give a view."""
        slack_mm = self._config.items.min_gap_mm
        for track in self._tracker.tracks:
            if track.growing or track.double or not track.confirmed:
                if abs(belt_mm - track.head_mm - camera.position_mm) < camera.field_mm / 2:
                    return True
            elif self._view_due(track, camera, belt_mm - track.middle_mm, slack_mm):
                return True
        return False

    def on_frame(
        self, camera: BeltCamera, exposed_at_ns: int, belt_mm: float, sightings: list[Sighting]
    ) -> list[ViewRequest]:
        agreement, now_ns = self._agreements[camera.name], self._now_ns
        if agreement.belt_stood(sightings, belt_mm, now_ns):
            return []
        seen, stray = self._tracker.sighted(sightings, belt_mm)
        if self._unseen and self._out_of_step:
            self._unseen.distrust()
        elif self._unseen:
            self._unseen.on_look(camera, belt_mm, sightings, self._tracker.tracks)
        agreement.on_tracked(bool(seen), stray, belt_mm, now_ns)
        if not self._config.station.shadow:
            agreement.check_pace(sightings, belt_mm, now_ns)
        if self._slip and self._slip.too_great(camera.name, sightings, belt_mm):
            agreement.disagree(OUT_OF_STEP, now_ns)
        requests = []
        for track, sighting in seen.items():
            agreement.follow_slide(track, sighting, belt_mm, now_ns)
            item = self._update(track)
            view = self._view_due(track, camera, belt_mm - sighting.middle_mm)
            if not (item and view and sighting.whole) or sighting.looks_double(self._config.items):
                continue
            if sighting.length_mm < WHOLE_SHARE * track.length_mm:
                view.problem = "cut-off"
            else:
                view.taken(exposed_at_ns)
                track.viewed = True
                requests.append(ViewRequest(item, view, sighting))
        for item in self.items.values():
            view = self._view_due(item.track, camera, belt_mm - item.track.middle_mm)
            if view and view.problem == "no-frame":
                view.problem = "not-found"
        return requests

    def _timed_zones(self, camera: BeltCamera) -> list[Zone]:
        # Starting a frame early centres the views, and leaves a second try within the zone.
        items, frame_mm = self._config.items, self._config.belt.speed_mm_s / camera.fps
        early_mm = min(frame_mm, zone_length_mm(camera, items) / 2)
        return [Zone(z.aim_mm - early_mm, z.end_mm) for z in view_zones(camera, items)]

    def _view_due(
        self, track: Track, camera: BeltCamera, position_mm: float, slack_mm: float = 0.0
    ) -> View | None:
        item = self._item_by_track.get(track)
        for number, zone in enumerate(self._zones[camera.name], 1):
            if item and zone.aim_mm - slack_mm <= position_mm <= zone.end_mm + slack_mm:
                view = item.views[camera.name, number]
                if view.problem in ("no-frame", "not-found", "cut-off"):
                    return view
        return None

    def _update(self, track: Track) -> BeltItem | None:
        item = self._item_by_track.get(track)
        if item is None:
            views = {name: len(zones) for name, zones in self._zones.items()}
            item = BeltItem(next(self._numbers), self.rule, views, self._now_ns, self.number, track)
            self._item_by_track[track] = self.items[item.number] = item
        if item.finished:
            return None
        self.route(item)
        return item

    def route(self, item: BeltItem) -> None:
        """Send the item's route again, if what is known of it has changed that."""
        track, doubt = item.track, item.doubt
        # Most calls follow only the item's place, and grading is dear.
        if item.graded is None or item.graded[0] != doubt:
            item.graded = doubt, item.grade(doubt).outlet
            if item.decided_at_ns is None and item.decide(doubt).verdict != "uninspected":
                item.decided_at_ns = self._now_ns
        outlet, (head_mm, tail_mm) = item.graded[1], item.routed_span_mm
        moved_mm = max(abs(track.head_mm - head_mm), abs(track.tail_mm - tail_mm))
        if item.outlets[-1:] == [outlet] and moved_mm < REROUTE_MM:
            return
        pulse = None
        if outlet != END and not self._config.station.shadow:
            ejector = self._ejectors[outlet]
            pulse = pulse_for(track.head_mm, track.tail_mm, ejector, self._config.items)
        gone_mm = track.tail_mm + self._gone_mm + self._jets.clearance_mm
        self._send(Route(item.number, len(item.outlets), pulse, gone_mm))
        item.outlets.append(outlet)
        item.routed_span_mm = track.head_mm, track.tail_mm

    def _finish(self, item: BeltItem, outcome: Outcome) -> Finished:
        track, refused = item.track, item.outlets[outcome.revision] != item.outlets[-1]
        outcome = self._jets.checked(outcome, track)
        finished = item.finish(self._config, self.number, outcome, item.doubt, late=refused)
        finished.record.update(
            double=track.double,
            parted=track.parted,
            found_by="photo-eye" if track.shadow else None if track.unseen else "camera",
            belt_mm=round(track.middle_mm, 1),
            length_mm=round(track.length_mm, 1),
        )
        return finished

    def _forget_before(self, point_mm: float) -> None:
        """Drop tracks that are past every ejector and camera, so they can't be found again."""
        point_mm -= max(self._out_of_sight_mm - self._gone_mm, 0)
        tracks = self._tracker.tracks
        for track in [track for track in tracks if track.tail_mm < point_mm]:
            tracks.remove(track)
            self._item_by_track.pop(track, None)
