"""Commands to the motion process and its reports. Positions are readings of the belt odometer."""

from typing import Literal, NamedTuple


class Pulse(NamedTuple):
    """The valve on `pin` should be physically open between two positions."""

    pin: int
    open_mm: float
    close_mm: float


class Route(NamedTuple):
    """What to do with an item. Revision 0 registers it; a later one replaces that, if in time."""

    item: int
    revision: int
    pulse: Pulse | None
    gone_mm: float  # From here on, no ejector can reach the item.


class Heartbeat(NamedTuple):
    healthy: bool
    paused: bool = False


class Enable(NamedTuple):
    """A fresh enable, as from the switch."""


class Turn(NamedTuple):
    """Turn the stand. It is answered by one `Stopped`, and the next must wait for that."""

    by_deg: float | None  # None: on to the home position.
    not_before_ns: int = 0


class Busy(NamedTuple):
    """The stand has begun, or finished, an item."""

    busy: bool


class Speed(NamedTuple):
    """For a machine without an encoder: how fast it went at a moment. Negative is reverse."""

    at_ns: int
    speed_mm_s: float
    sure: bool = True  # False: it may be the other way, so no valve opens.


Command = Route | Heartbeat | Enable | Turn | Busy | Speed
TurnResult = Literal["ok", "lost-steps", "no-home", "halted"]
Unsure = Literal["interrupted", "grazed"]  # Vision finds these, from the flows.
Failure = Literal["too-late", "not-enabled", "duty-limit", "on-time-limit", "stopped", Unsure]


class EyeEdge(NamedTuple):
    pin: int
    blocked: bool
    belt_mm: float


class Flow(NamedTuple):
    """A valve's lag has passed, so its flow began or ended. The belt was between two readings."""

    pin: int
    on: bool
    least_mm: float
    most_mm: float


class Outcome(NamedTuple):
    """What was done with an item. Every registered item gets exactly one, after its flows."""

    item: int
    revision: int  # The route that was in force.
    fired_pin: int | None
    failure: Failure | None
    lateness_ns: int | None  # From when the valve's command was due until it was written.


class Trip(NamedTuple):
    cause: Literal["heartbeat", "duty-limit", "on-time-limit"]
    pin: int | None = None


class Stopped(NamedTuple):
    at_ns: int  # The last step.
    result: TurnResult


Event = EyeEdge | Flow | Outcome | Trip | Stopped


class Report(NamedTuple):
    at_ns: int
    belt_mm: float
    speed_mm_s: float
    armed: bool
    line_ok: bool
    events: tuple[Event, ...] = ()
    guard_closed: bool = True
