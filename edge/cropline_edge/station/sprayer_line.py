"""The vision side of a sprayer."""

from collections import deque

from cropline_edge.config.field_view import ground_view, track_seen_mm
from cropline_edge.config.sprayer import FieldCamera, SprayerConfig
from cropline_edge.core.belt_history import BeltHistory
from cropline_edge.core.item import Finished, Rule
from cropline_edge.core.sprayer.boom import Boom
from cropline_edge.station.camera_keeper import CameraKeeper
from cropline_edge.station.camera_post import LOOK_AT_LEAST_EVERY_NS, MAX_UNPLACED_FRAMES
from cropline_edge.station.classifier import Job
from cropline_edge.station.line import Line, Ports
from cropline_edge.station.measuring import plant_shot
from cropline_edge.station.travel import Travel
from cropline_hardware.cameras import Frame
from cropline_hardware.errors import DeviceError
from cropline_hardware.motion.messages import Report
from cropline_models.ground import Look

# Frames nearer each other than this show nothing new, and two sightings should be two places.
LOOK_EVERY_MM = 25.0
STANDING_MM = 2.0
ILLEGIBLE_LOOKS = 10


class FieldPost:
    def __init__(self, config: SprayerConfig, camera: FieldCamera, keeper: CameraKeeper) -> None:
        self.camera, self.keeper, self.view = camera, keeper, ground_view(config, camera)
        spans = ((nozzle, track_seen_mm(self.view, nozzle)) for nozzle in config.ejector)
        self.tracks = [(nozzle, span) for nozzle, span in spans if span]
        self.unplaced: deque[Frame] = deque(maxlen=MAX_UNPLACED_FRAMES)
        self.last_look: tuple[float, Look] | None = None
        self.standing: tuple[int, float, Look] | None = None
        self.illegible_looks = 0


class SprayerLine(Line):
    config: SprayerConfig
    core: Boom

    def __init__(
        self, config: SprayerConfig, rules: dict[int, Rule], ports: Ports, now_ns: int
    ) -> None:
        super().__init__(config, ports, now_ns)
        self.core, self._history = Boom(config, rules), BeltHistory()
        self._travel = Travel(config.travel, ports.feeds, self.alarms, now_ns)
        pairs = zip(config.camera, self._keepers, strict=True)
        self._posts = [FieldPost(config, camera, keeper) for camera, keeper in pairs]

    def _holds_items(self) -> bool:
        return False  # A recording's last plants never reach the nozzles.

    def _on_report(self, report: Report) -> list[Finished]:
        boom, travel = self.core, self._travel
        self._history.add(report.at_ns, report.belt_mm)
        travel.on_report(report)
        finished = boom.on_report(report, travel.curvature, travel.may_spray)
        if (pivot_rad := travel.take_pivot_rad()) or travel.stale:
            finished += boom.on_lost(pivot_rad)
            for post in self._posts:
                post.last_look = None
        return finished

    def _step(self, now_ns: int) -> None:
        self._command(
            self.core.take_commands(now_ns) + self._travel.step(now_ns, self.core, self._history)
        )
        for post in self._posts:
            post.unplaced += post.keeper.frames(now_ns)
            while post.unplaced and self._history.reaches(post.unplaced[0].exposed_at_ns):
                frame = post.unplaced.popleft()
                odometer_mm = self._history.belt_mm(frame.exposed_at_ns)
                if odometer_mm is not None and not self._travel.stale:
                    self._look(post, frame, odometer_mm, now_ns)

    def _look(self, post: FieldPost, frame: Frame, odometer_mm: float, now_ns: int) -> None:
        view, name, targets = post.view, post.camera.name, self.config.targets
        if frame.bgr.shape[1::-1] != post.camera.size_px:
            raise DeviceError(f"camera {name!r} gives frames of another size than its size_px.")
        before = post.last_look
        travel_mm = odometer_mm - before[0] if before else 0.0
        if before and abs(travel_mm) < LOOK_EVERY_MM:
            self._watch_standing(post, frame, odometer_mm, now_ns)
            return
        post.last_look = odometer_mm, view.look(frame.bgr)
        forwards = before and view.moved_forwards(before[1], post.last_look[1], abs(travel_mm))
        self._travel.on_ground_seen(name, forwards, travel_mm, now_ns)
        if travel_mm < 0 or forwards is False:
            return
        if targets.units == "tiles":
            boxes = view.tiles(targets.max_plant_mm, odometer_mm)
        else:
            boxes = view.plants(frame.bgr, targets.min_plant_mm, targets.max_plant_mm, odometer_mm)
        self._account_for_ground(post, travel_mm, now_ns)
        asked = self.core.on_frame(name, frame.exposed_at_ns, odometer_mm, travel_mm, boxes)
        for plant, shot, index in asked:
            box = boxes[index]
            if self.config.uses_model:
                shot.picture = view.crop(frame.bgr, box)
            elif not shot.prediction:
                self.core.on_classified(plant, shot, plant.rule.classify(None), now_ns)
            if shot.measuring:
                shot.pose = plant_shot(view.crop(frame.bgr, box), box, post.camera)
            if self.config.uses_model or shot.measuring:
                self._classifier.submit(Job(plant, shot))

    def _account_for_ground(self, post: FieldPost, travel_mm: float, now_ns: int) -> None:
        assert post.last_look
        (odometer_mm, look), name = post.last_look, post.camera.name
        tracks = [
            (nozzle, span)
            for nozzle, span in post.tracks
            if post.view.legible(look, nozzle.y_mm, nozzle.width_mm)
        ]
        post.illegible_looks = post.illegible_looks + 1 if len(tracks) < len(post.tracks) else 0
        if post.illegible_looks >= ILLEGIBLE_LOOKS:
            message = f"camera {name!r} can't make out the ground. Check its lens and exposure."
            self.alarms.flash(f"illegible:{name}", message, now_ns)
        seen = []
        for nozzle, (near_mm, far_mm) in tracks if travel_mm else ():
            # Only what two frames have shown counts as inspected.
            start_mm, end_mm = odometer_mm + near_mm, odometer_mm - travel_mm + far_mm
            if start_mm < end_mm:
                seen.append((nozzle.pin, (start_mm - nozzle.x_mm, end_mm - nozzle.x_mm)))
        self.core.on_ground_seen(seen)

    def _watch_standing(
        self, post: FieldPost, frame: Frame, odometer_mm: float, now_ns: int
    ) -> None:
        before = post.standing
        if before is None or now_ns - before[0] >= LOOK_AT_LEAST_EVERY_NS:
            post.standing = now_ns, odometer_mm, post.view.look(frame.bgr)
            if before and abs(odometer_mm - before[1]) < STANDING_MM:
                self._travel.on_standing(
                    post.camera.name, post.view.changed(before[2], post.standing[2]), now_ns
                )
