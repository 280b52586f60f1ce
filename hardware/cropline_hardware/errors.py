"""The error for a device that can't be used."""


class DeviceError(Exception):
    """A camera, GPIO chip or helper process failed. The message names it and what to check."""
