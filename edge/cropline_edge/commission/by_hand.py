"""Works the pins by hand. The motion process still owns them, so all its limits hold."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cropline_edge.config.schema import Config
from cropline_edge.station import devices
from cropline_edge.station.daemon import MOTION_SILENT_S, motion_process
from cropline_hardware.child import Child
from cropline_hardware.errors import MotionLost
from cropline_hardware.motion.messages import Command, Enable, Heartbeat, Report
from cropline_hardware.motion.setup import MotionSetup
from cropline_models.errors import InputError


class Hand:
    def __init__(self, motion: Child) -> None:
        self.healthy = False  # So line OK stays off.
        self._link = motion.link
        self._unread: list[Report] = motion.first_messages()
        self.latest = self._unread[-1]

    def send(self, command: Command) -> None:
        self._link.send(command)

    def reports(self, for_s: float) -> Iterator[Report]:
        end_s = time.monotonic() + for_s
        while time.monotonic() < end_s:
            self.send(Heartbeat(self.healthy))
            self._unread = self._unread or self._link.receive(MOTION_SILENT_S)
            if not self._unread:
                raise MotionLost
            self.latest = self._unread.pop(0)
            yield self.latest

    def enable(self) -> None:
        self.send(Heartbeat(self.healthy))
        self.send(Enable())
        if not any(report.armed for report in self.reports(1.0)):
            raise InputError(
                "nothing may move yet. Turn the enable switch on, and close the guard."
            )

    def until_enter(self, prompt: str) -> Iterator[Report]:
        answers: list[str] = []
        print(f"{prompt}, then press Enter.", file=sys.stderr, flush=True)
        threading.Thread(target=lambda: answers.append(sys.stdin.readline()), daemon=True).start()
        while not answers:
            yield from self.reports(0.02)
        if not answers[0]:
            raise InputError("this step waits for the Enter key. Run it in a terminal.")

    def belt_mm_at_enter(self, prompt: str) -> float:
        for _ in self.until_enter(prompt):
            pass
        return self.latest.belt_mm


@contextmanager
def by_hand(config: Config, setup: MotionSetup) -> Iterator[Hand]:
    with motion_process(setup, devices.gpio_opener(config.gpio)) as motion:
        yield Hand(motion)
