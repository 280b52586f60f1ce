"""The vision side of a stand."""

from cropline_edge.config.schema import CameraSection
from cropline_edge.config.stand import StandCamera, StandConfig
from cropline_edge.core.item import Finished, Rule, View
from cropline_edge.core.stand import Stand
from cropline_edge.station.camera_keeper import CameraKeeper
from cropline_edge.station.classifier import Job
from cropline_edge.station.lane_picture import region_of
from cropline_edge.station.line import Line, Ports
from cropline_edge.station.measuring import shot_of, stand_pose
from cropline_hardware.motion.messages import Report
from cropline_hardware.units import MS
from cropline_models.locate import Locator, Scene
from cropline_models.measure.gauge import Shot
from cropline_models.pictures import Bgr

IDLE_LOOK_EVERY_NS = 250 * MS


def unscaled_scene(camera: CameraSection) -> Scene:
    """Where no scale is known, lengths are hundredths of the picture's width."""
    limits = camera.brightness_contrast, camera.colour_contrast
    return Scene(100, 20, 100, 3, *limits, camera.segmentation)


class StandLine(Line):
    config: StandConfig
    core: Stand

    def __init__(
        self, config: StandConfig, rules: dict[int, Rule], ports: Ports, now_ns: int
    ) -> None:
        super().__init__(config, ports, now_ns)
        self.core = Stand(config, rules, self.alarms)
        self._locators = {
            camera.name: Locator(unscaled_scene(camera), region_of(keeper.background, camera))
            for camera, keeper in zip(config.camera, self._keepers, strict=True)
            if keeper.background is not None
        }
        self._look_at_ns = dict.fromkeys(self._locators, 0)

    def _holds_items(self) -> bool:
        return self.core.cycle is not None

    def _on_report(self, report: Report) -> list[Finished]:
        return self.core.on_report(report)

    def _step(self, now_ns: int) -> None:
        for camera, keeper in zip(self.config.camera, self._keepers, strict=True):
            for frame in keeper.frames(now_ns):
                asked = self.core.on_frame(
                    camera.name, frame.exposed_at_ns, frame.spread_ns, now_ns
                )
                if asked and self._crop(camera, (job := Job(*asked)).view, frame.bgr):
                    keeper.watch.check_blur(job.view.picture, now_ns)
                    self._classifier.submit(job)
                elif not self.core.cycle:
                    self._follow_light(keeper, region_of(frame.bgr, camera), now_ns)
        self._command(self.core.take_commands(now_ns))

    def _crop(self, camera: StandCamera, view: View, frame: Bgr) -> bool:
        locator, picture = self._locators.get(camera.name), region_of(frame, camera)
        pose = self.config.measure and stand_pose(self.config, camera, view.number, frame)
        if locator is None:
            view.picture = picture.copy()
            view.pose = pose and Shot(view.picture, None, pose)
        elif not (blobs := locator.find(picture)):
            self.core.on_unusable(view, "not-found")
        else:
            blob = max(blobs, key=lambda each: each.right_mm - each.left_mm)
            whole = not (blob.left_cut or blob.right_cut)
            if whole and (box := locator.box(picture, blob.left_mm, blob.right_mm)):
                view.picture = picture[box].copy()
                view.pose = pose and shot_of(picture, box, locator, pose)
            else:
                self.core.on_unusable(view, "cut-off")
        return view.picture is not None

    def _follow_light(self, keeper: CameraKeeper, picture: Bgr, now_ns: int) -> None:
        locator = self._locators.get(keeper.name)
        if locator and now_ns >= self._look_at_ns[keeper.name]:
            self._look_at_ns[keeper.name] = now_ns + IDLE_LOOK_EVERY_NS
            locator.find(picture)
            locator.learn(travel_mm=0)
            keeper.watch.check_light(locator, now_ns)
