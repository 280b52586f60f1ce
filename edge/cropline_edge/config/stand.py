"""The keys of a stand, where fruit are shown one at a time and stand still for each view."""

from typing import Annotated, Literal

from pydantic import Field

from cropline_edge.config.fields import MAX_CAMERAS, PinNumber
from cropline_edge.config.measuring import Angle, Distance
from cropline_edge.config.schema import CameraSection, Config, EjectorSection, PinSection
from cropline_hardware.motion.ramp import move_s
from cropline_models.toml_file import Section

# The usual 28BYJ-48 is geared 25792:405, not the 64:1 on its label.
GEARED_STEPS_PER_TURN = 64 * 25792 / 405


class StandSection(Section):
    stops: int = Field(ge=1, le=72)
    step_deg: float | None = Field(None, gt=0, lt=360)
    settle_ms: float = Field(150, ge=0, le=10_000)
    stop_early: bool = True

    @property
    def turn_deg(self) -> float:
        return self.step_deg or 360 / self.stops


class CoilsSection(Section):
    pins: Annotated[list[PinNumber], Field(min_length=4, max_length=4)]
    active: Literal["high", "low"]


class MotorSection(Section):
    driver: Literal["step-dir", "28byj-48"]
    step: PinSection | None = None
    direction: PinSection | None = None
    enable: PinSection | None = None
    coils: CoilsSection | None = None
    steps_per_turn: float | None = Field(None, ge=100, le=1_000_000)
    speed_deg_s: float = Field(ge=1, le=100_000)
    acceleration_deg_s2: float = Field(ge=10, le=1_000_000)
    reverse: bool = False

    @property
    def turn_steps(self) -> float:
        return self.steps_per_turn or GEARED_STEPS_PER_TURN

    def move_s(self, angle_deg: float) -> float:
        return move_s(angle_deg, self.speed_deg_s, self.acceleration_deg_s2)


class StartSection(PinSection):
    kind: Literal["button", "presence"]
    delay_ms: float = Field(1000, ge=30, le=60_000)


class StandCamera(CameraSection):
    field_mm: float | None = Field(None, gt=0, le=10_000)
    angle_deg: Angle | None = None
    tilt_deg: float = Field(0, ge=-90, le=90)
    distance_mm: Distance | None = None


class StandEjector(EjectorSection):
    pulse_ms: float = Field(ge=20, le=10_000)


class StandConfig(Config):
    rig: Literal["stand"]
    stand: StandSection
    motor: MotorSection | None = None
    home_switch: PinSection | None = None
    start: StartSection
    busy: PinSection | None = None
    camera: list[StandCamera] = Field(min_length=1, max_length=MAX_CAMERAS)
    ejector: list[StandEjector] = Field([], max_length=8)

    def views_on(self, lane: int) -> int:
        return self.stand.stops * len(self.camera)

    def angle_deg(self, camera: StandCamera) -> float:
        """Round the stand. Unless told, the cameras share out the angle between two stops."""
        names = [each.name for each in self.camera]
        spread_deg = self.stand.turn_deg * names.index(camera.name) / len(names)
        return spread_deg if camera.angle_deg is None else camera.angle_deg

    def mechanical_s(self, stops: int) -> float:
        """The turning and settling in a cycle that visits so many stops."""
        if not self.motor:
            return 0.0
        turn_deg = self.stand.turn_deg
        between_s = self.motor.move_s(turn_deg) + self.stand.settle_ms / 1000
        home_deg = -(stops - 1) * turn_deg % 360 if self.home_switch else 0
        return (stops - 1) * between_s + self.motor.move_s(home_deg)
