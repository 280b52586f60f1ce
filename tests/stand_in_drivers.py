"""Drivers for `IsolatedCamera` to load. A locked file plays a device that only one may hold."""

import ctypes
import fcntl
import os
import signal
import time

import numpy as np

from cropline_hardware.cameras import Frame
from cropline_hardware.errors import DeviceError


def picture(seed):
    return np.random.default_rng(seed).integers(0, 255, (48, 64, 3), np.uint8)


def hold(device):
    if not device.exists():
        raise DeviceError("not plugged in")
    file = device.open()
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise DeviceError("busy") from None
    return file


class Streaming:
    """Does what the device's file says. A frame's spread tells which process made it."""

    def __init__(self, device):
        self.device, self.held, self.number = device, hold(device), 0
        while device.read_text() == "open slowly":
            device.with_suffix(".opening").touch()
            time.sleep(0.01)

    def read(self):
        time.sleep(0.01)
        match self.device.read_text() if self.device.exists() else "unplugged":
            case "hang":
                self.device.with_suffix(".hung").touch()
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                ctypes.PyDLL(None).pause()  # With the interpreter's lock held.
            case "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            case "unplugged":
                raise DeviceError("gives no picture")
        self.number += 1
        return Frame(self.number, picture(self.number)[:, ::-1], os.getpid())

    def skip(self):
        self.number += 1

    def close(self):
        self.held.close()


class Switched:
    def __init__(self, board, number):
        self.board, self.number = board, number
        self.read()

    def read(self):
        with hold(self.board):
            time.sleep(0.02)
            return Frame(time.monotonic_ns(), picture(self.number))

    def close(self):
        pass
