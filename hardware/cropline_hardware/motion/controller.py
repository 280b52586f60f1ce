"""One turn of the motion loop: read the inputs, take the commands, drive the outputs, report.

The clock and the GPIO lines are passed in, so the simulator runs this same code on virtual time.
"""

from collections import deque
from collections.abc import Callable, Iterable

from cropline_hardware.gpio import Gpio
from cropline_hardware.motion.ejectors import Ejectors
from cropline_hardware.motion.messages import (
    Busy,
    Command,
    Enable,
    Event,
    EyeEdge,
    Heartbeat,
    Report,
    Route,
    Speed,
    Stopped,
    Trip,
    Turn,
)
from cropline_hardware.motion.odometer import FedOdometer, odometer_for
from cropline_hardware.motion.panel import Panel
from cropline_hardware.motion.setup import MotionSetup
from cropline_hardware.motion.stepper import Stepper
from cropline_hardware.motion.valve import Valve
from cropline_hardware.units import MS, Clock

TICK_NS = 10 * MS
# Each report wakes vision. After this long with no item and no event, it is woken less often.
QUIET_AFTER_NS, QUIET_REPORT_NS = 1000 * MS, 40 * MS
# Events wait here while vision is frozen. Beyond the limit the oldest go; the line is stopped then.
MAX_WAITING_EVENTS = 1000


class Controller:
    def __init__(
        self, setup: MotionSetup, gpio: Gpio, clock: Clock, send: Callable[[Report], bool]
    ) -> None:
        now_ns = clock()
        self._gpio, self._clock, self._send = gpio, clock, send
        self._events: deque[Event] = deque(
            (EyeEdge(eye.number, True, 0.0) for eye in setup.eyes if gpio.read(eye.number)),
            MAX_WAITING_EVENTS,
        )
        self._odometer = odometer_for(setup.belt, gpio, now_ns)
        self._panel = Panel(setup.panel, gpio, now_ns)
        valves = [Valve(valve, gpio, now_ns) for valve in setup.valves]
        self._ejectors = Ejectors(valves, self._panel, clock, self._events.append, self._odometer)
        self._stepper = Stepper(setup.stepper, gpio, self._events.append) if setup.stepper else None
        self._min_speed_mm_s, self._report_at_ns = setup.min_speed_mm_s, now_ns
        self._forewarned = setup.forewarned
        self._busy_at_ns = self._reported_at_ns = now_ns
        self._belt = now_ns, 0.0, 0.0

    def step(self, commands: Iterable[Command] = ()) -> int:
        """Return when to call again."""
        now_ns = self._clock()
        self._read_edges()
        self._belt = now_ns, self._odometer.belt_mm(now_ns), self._odometer.speed_mm_s(now_ns)
        _, belt_mm, speed_mm_s = self._belt
        self._ejectors.follow_belt(
            now_ns, belt_mm, speed_mm_s * (speed_mm_s >= self._min_speed_mm_s)
        )
        if isinstance(self._odometer, FedOdometer) and self._odometer.stale(now_ns):
            self._ejectors.abandon()  # Where the machine is when speed returns is anyone's guess.
        # Before the commands, so that heartbeats queued during a freeze can't hide it.
        if self._panel.advance(now_ns):
            self._events.append(Trip("heartbeat"))
        for command in commands:
            self._obey(command, now_ns)
        wake_ns = self._ejectors.drive(now_ns + TICK_NS)
        if self._stepper:
            wake_ns = min(wake_ns, self._stepper.advance(now_ns, self._panel.armed) or wake_ns)
        self._panel.show(now_ns)
        if now_ns >= self._report_at_ns:
            self._report_at_ns = now_ns + TICK_NS
            if self._events or self._ejectors.busy or not self._forewarned:
                self._busy_at_ns = now_ns
            quiet = now_ns - self._busy_at_ns > QUIET_AFTER_NS
            if not quiet or now_ns - self._reported_at_ns >= QUIET_REPORT_NS:
                self._reported_at_ns = now_ns
                self._report()
        return min(wake_ns, self._report_at_ns)

    def stop(self) -> None:
        """Switch everything off, and report the items that are left."""
        self._gpio.close()
        self._panel.disable()
        self._ejectors.abandon()
        self._report()

    def _read_edges(self) -> None:
        for edge in self._gpio.edges():
            if edge.pin in self._odometer.pins:
                self._odometer.add(edge)
            elif not (
                self._panel.take_edge(edge) or (self._stepper and self._stepper.take_edge(edge))
            ):
                belt_mm = self._odometer.belt_mm(edge.at_ns)
                self._events.append(EyeEdge(edge.pin, edge.active, belt_mm))

    def _obey(self, command: Command, now_ns: int) -> None:
        match command:
            case Route():
                self._ejectors.accept(command)
            case Heartbeat():
                self._panel.heartbeat(command, now_ns)
            case Enable():
                self._panel.enable()
            case Speed() if isinstance(self._odometer, FedOdometer):
                self._odometer.tell(command, now_ns)
            case Busy():
                self._panel.busy = command.busy
            case Turn() if self._stepper and self._panel.armed:
                self._stepper.turn(command, now_ns)
            case Turn():
                self._events.append(Stopped(now_ns, "halted"))

    def _report(self) -> None:
        panel = self._panel
        report = Report(
            *self._belt, panel.armed, panel.line_ok, tuple(self._events), panel.guard_closed
        )
        if self._send(report):
            self._events.clear()
