"""Runs the real motion controller and the real vision loop on virtual time, in one thread."""

from collections import deque
from collections.abc import Iterable, Iterator

import cv2

from cropline_edge.core.item import Rule
from cropline_edge.sim.camera import READOUT_FRAMES, SPREAD_NS, SimulatedView
from cropline_edge.sim.inference_faults import delays_s
from cropline_edge.sim.plant import Follow, Plant
from cropline_edge.station.classifier import (
    MAX_WAITING_VIEWS,
    Job,
    Result,
    measure,
    predict,
    wanted,
)
from cropline_edge.station.daemon import Attend
from cropline_edge.station.line import Ports
from cropline_edge.station.records import Records
from cropline_edge.station.rigs import line_for
from cropline_edge.station.wiring import motion_setup
from cropline_hardware.cameras import Frame
from cropline_hardware.errors import DeviceError
from cropline_hardware.gpio import Edge
from cropline_hardware.gpio.fake import FakeGpio
from cropline_hardware.motion.controller import Controller
from cropline_hardware.motion.messages import Command, Report
from cropline_hardware.units import MS, SECOND

HANDOVER_NS = 1 * MS


class VirtualClock:
    def __init__(self) -> None:
        self.now_ns = 0

    def __call__(self) -> int:
        return self.now_ns


class VirtualCamera:
    """Delivers each frame once it has been read out."""

    ended = False

    def __init__(self, view: SimulatedView, clock: VirtualClock) -> None:
        self._view, self._clock = view, clock
        self._number = self.frames_to_skip = 0

    def take(self) -> list[Frame | DeviceError]:
        frames: list[Frame | DeviceError] = []
        while (self._number + READOUT_FRAMES) / self._view.fps <= self._clock() / SECOND:
            if (bgr := self._view.picture(self._number)) is not None:
                frames.append(Frame(round(self._number / self._view.fps * SECOND), bgr, SPREAD_NS))
            self._number += 1 + self.frames_to_skip
        return frames

    def reopen(self) -> None:
        self._view.reopened(self._clock() / SECOND)


class VirtualClassifier:
    """One worker that takes `view_ms` a view, whatever this computer takes."""

    def __init__(self, view_ms: float, delays: Iterator[float]) -> None:
        self._view_ms, self._delays_s = view_ms, delays
        self._jobs: deque[Job] = deque(maxlen=MAX_WAITING_VIEWS)
        self._working: Result | None = None
        self._free_at_ns = 0

    def submit(self, job: Job) -> None:
        self._jobs.append(job)

    def take(self, now_ns: int) -> list[Result]:
        results = []
        while self._free_at_ns <= now_ns and (self._working or self._jobs):
            if self._working:
                results.append(self._working)
                self._working = None
            elif wanted(job := self._jobs.popleft()):
                self._free_at_ns += round(self._view_ms * MS + next(self._delays_s) * SECOND)
                self._working = Result(job, predict(job), self._free_at_ns, measure(job))
        self._free_at_ns = max(self._free_at_ns, now_ns)
        return results


def run_virtual(
    plant: Plant, rules: dict[int, Rule], records: Records, attend: Attend, follow: Follow
) -> None:
    cv2.setNumThreads(1)
    config, clock = plant.config, VirtualClock()
    reports: list[Report] = []
    commands: list[Command] = []

    def to_vision(report: Report) -> bool:
        reports.append(report)
        return True

    def to_motion(command: Command) -> bool:
        commands.append(command)
        return True

    setup = motion_setup(config)
    fakes: list[FakeGpio] = []

    def make_fake(script: Iterable[Edge]) -> FakeGpio:
        fakes.append(FakeGpio(setup.wiring, clock, script))
        return fakes[0]

    gpio = plant.wires().connect(make_fake, clock, 0)
    transitions = fakes[0].transitions
    motion = Controller(setup, gpio, clock, to_vision)
    ports = Ports(
        [VirtualCamera(plant.view(camera), clock) for camera in config.camera],
        plant.feeds(clock, 0),
        VirtualClassifier(config.model.view_ms, delays_s(plant)),
        to_motion,
    )
    line = line_for(config, rules, ports, 0)
    records.step([], line, 0)
    while attend(line, clock.now_ns):
        wake_ns = motion.step(commands)
        commands.clear()
        if reports:
            if transitions:
                follow(transitions)
                transitions.clear()
            records.step(line.take_reports(reports), line, clock.now_ns)
            reports.clear()
            line.step(clock.now_ns)
        clock.now_ns = min(wake_ns, clock.now_ns + HANDOVER_NS) if commands else wake_ns
    motion.stop()
    records.step(line.shut_down(reports), line, clock.now_ns)
    follow(transitions)
