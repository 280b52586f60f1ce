"""Failures of devices."""


class DeviceError(Exception):
    """A camera, GPIO chip or helper process failed. The message names it and what to check."""


class MotionLost(Exception):
    """The motion process died or froze while the station ran."""

    def __str__(self) -> str:
        return "the motion process died or froze. The outputs were switched off."
