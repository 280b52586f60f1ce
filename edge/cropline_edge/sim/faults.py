"""What can be made to go wrong."""

from enum import StrEnum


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
