"""Shows what a killed process leaves on a Pi's GPIO 17 and 27. Run as root, with nothing wired."""

import subprocess
import sys
from pathlib import Path

from cropline_hardware.gpio import Pin, Wiring
from cropline_hardware.gpio.character_device import GpiodLines

WIRING = Wiring(outputs=(Pin(17), Pin(27, active_low=True)))


def show(when: str) -> None:
    states = []
    for pins in Path("/sys/kernel/debug/pinctrl").glob("*gpio*/pins"):
        for line in pins.read_text().splitlines():
            if "(gpio17)" in line or "(gpio27)" in line:
                states.append(line.split("function ")[1].split(";")[0])
    print(f"{when:24} active-high: {states[0]:16} active-low: {states[1]}")


def hold_outputs_on() -> None:
    lines = GpiodLines(WIRING)
    for pin in WIRING.outputs:
        lines.write(pin.number, True)
    print("on", flush=True)
    sys.stdin.read()


def main() -> None:
    for setting in Path("/sys/module").glob("pinctrl_*/parameters/persist_gpio_outputs"):
        print("persist_gpio_outputs:", setting.read_text().strip())
    command = [sys.executable, __file__, "hold"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout and holder.stdout.readline()
        show("switched on")
        holder.kill()
    show("after SIGKILL")
    lines = GpiodLines(WIRING)
    show("claimed again")
    lines.close()
    show("released")


if __name__ == "__main__":
    hold_outputs_on() if sys.argv[1:] else main()
