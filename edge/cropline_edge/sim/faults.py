"""What can be made to go wrong."""

from enum import StrEnum
from typing import NamedTuple


class Fault(StrEnum):
    STALL = "stall"
    SLOW_INFERENCE = "slow-inference"
    BELT_STOP = "belt-stop"
    SPEED_CHANGE = "speed-change"
    CAMERA_FREEZE = "camera-freeze"
    CAMERA_BLOCK = "camera-block"
    CAMERA_BLACK = "camera-black"
    FLICKER = "flicker"
    EYE_BOUNCE = "eye-bounce"
    TOUCHING = "touching"
    LOST_STEPS = "lost-steps"
    GUARD_OPEN = "guard-open"
    REVERSE = "reverse"
    SPEED_LOSS = "speed-loss"


CAMERA_FAULTS = (Fault.CAMERA_FREEZE, Fault.CAMERA_BLOCK, Fault.CAMERA_BLACK)
_ANYWHERE = (Fault.STALL, Fault.SLOW_INFERENCE, *CAMERA_FAULTS)
_MOVING = (*_ANYWHERE, Fault.BELT_STOP, Fault.SPEED_CHANGE)
BELT_FAULTS = (*_MOVING, Fault.FLICKER, Fault.EYE_BOUNCE, Fault.TOUCHING)
STAND_FAULTS = (*_ANYWHERE, Fault.LOST_STEPS, Fault.GUARD_OPEN)
FIELD_FAULTS = (*_MOVING, Fault.REVERSE, Fault.SPEED_LOSS)


class CameraFault(NamedTuple):
    """From `at_s` the camera misbehaves, until it is reopened."""

    at_s: float
    camera: str
    fault: Fault
