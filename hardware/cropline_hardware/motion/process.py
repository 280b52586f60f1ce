"""The controller on the real clock, as the body of its own process."""

import contextlib
import gc
import os
import signal
import sys
import time

from cropline_hardware.child import Link
from cropline_hardware.gpio import OpenGpio
from cropline_hardware.motion.controller import Controller
from cropline_hardware.motion.setup import MotionSetup
from cropline_hardware.units import SECOND

REALTIME_PRIORITY = 40  # Below the kernel's interrupt threads, which deliver our edges.


def run_motion(link: Link, setup: MotionSetup, open_gpio: OpenGpio) -> None:
    """Run until the link closes or SIGTERM comes. The outputs are off afterwards."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    controller = Controller(setup, open_gpio(setup.wiring), time.monotonic_ns, link.send)
    try:
        become_realtime()
        wake_ns = controller.step()
        while not link.closed:
            commands = link.receive(max(wake_ns - time.monotonic_ns(), 0) / SECOND)
            wake_ns = controller.step(commands)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        controller.stop()


def become_realtime() -> None:
    gc.disable()  # The loop makes no reference cycles, and a collection would delay a valve.
    # Without the right to it we run at normal priority; the records show the lateness either way.
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(REALTIME_PRIORITY))
