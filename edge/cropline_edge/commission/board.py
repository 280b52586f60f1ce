"""What `doctor` checks about the computer itself."""

import os
import re
import resource
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from cropline_edge.commission.pins import names_by_pin
from cropline_edge.config.schema import Config
from cropline_edge.journal.database import UNSTATED_BYTES, free_bytes
from cropline_edge.station.wiring import motion_setup
from cropline_hardware.motion.process import REALTIME_PRIORITY

ROOT = Path("/")
BOOT_CONFIG = "boot/firmware/config.txt"
LAST_PULLED_UP_PIN, SERIAL_PIN = 8, 14
UNDERVOLTAGE_NOW, UNDERVOLTAGE_SINCE_BOOT = 0x1, 0x10000
WARM_C, HOT_C = 70, 80
LOW_DISK_GB, FULL_DISK_GB = 2.0, 0.3


class Finding(NamedTuple):
    status: Literal["ok", "warning", "failed", "skipped"]
    subject: str
    text: str


def board_findings(config: Config) -> Iterator[Finding]:
    yield from _boot_settings(config)
    yield from (_power(), _temperature(), _disk(config.station.data_dir), _priority())


def _boot_settings(config: Config) -> Iterator[Finding]:
    boot = ROOT / BOOT_CONFIG
    if not boot.exists():
        yield Finding("skipped", "boot settings", "this is not Raspberry Pi OS")
        return
    flags = ROOT.glob("sys/module/pinctrl_*/parameters/persist_gpio_outputs")
    if {flag.read_text().strip() for flag in flags} == {"N"}:
        yield Finding("ok", "boot settings", "a killed process lets go of its pins")
    else:
        remedy = f"Add dtparam=strict_gpiod to /{BOOT_CONFIG}, and reboot."
        yield Finding("failed", "boot settings", f"a killed process leaves its pins on. {remedy}")
    names, text = names_by_pin(config), boot.read_text(errors="replace")
    for pin in motion_setup(config).wiring.outputs:
        if pin.active_low == (pin.number <= LAST_PULLED_UP_PIN) and pin.number != SERIAL_PIN:
            continue
        line = f"gpio={pin.number}=op,{'dh' if pin.active_low else 'dl'}"
        shorten = (
            "" if re.search(rf"^\s*{line}", text, re.M) else f", and add {line} to /{BOOT_CONFIG}"
        )
        yield Finding(
            "warning",
            names[pin.number],
            f"pin {pin.number} can be on while the Pi boots. "
            f"Fit a pull-{'up' if pin.active_low else 'down'} resistor{shorten}.",
        )


def _power() -> Finding:
    if not shutil.which("vcgencmd"):
        return Finding("skipped", "power", "vcgencmd is not installed")
    answer = subprocess.run(["vcgencmd", "get_throttled"], capture_output=True, text=True)
    if not (flags := re.fullmatch(r"throttled=(0x[0-9a-f]+)\s*", answer.stdout)):
        return Finding("warning", "power", "vcgencmd gave no answer. Add this user to `video`.")
    remedy = "Use the official supply, and a separate one for valves and motors."
    if int(flags[1], 16) & UNDERVOLTAGE_NOW:
        return Finding("failed", "power", f"the voltage is too low. {remedy}")
    if int(flags[1], 16) & UNDERVOLTAGE_SINCE_BOOT:
        return Finding("warning", "power", f"the voltage has dipped since boot. {remedy}")
    return Finding("ok", "power", "no undervoltage since boot")


def _temperature() -> Finding:
    sensor = ROOT / "sys/class/thermal/thermal_zone0/temp"
    if not sensor.exists():
        return Finding("skipped", "temperature", "there is no sensor")
    degrees_c = round(int(sensor.read_text()) / 1000)
    if degrees_c < WARM_C:
        return Finding("ok", "temperature", f"{degrees_c} °C")
    text = f"{degrees_c} °C; a Pi slows down from {HOT_C} °C. Fit a fan."
    return Finding("failed" if degrees_c >= HOT_C else "warning", "temperature", text)


def _disk(data_dir: Path) -> Finding:
    folder = next(each for each in (data_dir, *data_dir.parents) if each.exists())
    free = free_bytes(folder)
    free_gb = free / 1e9
    if not os.access(folder, os.W_OK):
        return Finding("failed", "disk", f"this user can't write to {folder}. Change data_dir.")
    if free == UNSTATED_BYTES:
        return Finding("ok", "disk", "its file system states no size")
    if free_gb >= LOW_DISK_GB:
        return Finding("ok", "disk", f"{free_gb:.0f} GB free")
    text = f"only {free_gb:.1f} GB is free for {data_dir}. Make room."
    return Finding("failed" if free_gb < FULL_DISK_GB else "warning", "disk", text)


def _priority() -> Finding:
    if os.geteuid() == 0 or resource.getrlimit(resource.RLIMIT_RTPRIO)[0] >= REALTIME_PRIORITY:
        return Finding("ok", "priority", "the valves are timed at real-time priority")
    return Finding(
        "warning",
        "priority",
        "valves may be late when run from here. The service has real-time priority.",
    )
