"""30 items a second past 4 cameras at 60 frames a second, through the real processes.

With grading on, every view is measured too, and the example recipe for apples decides.
A bare timer process runs alongside, at the motion process's priority, to show what the machine
itself allows. An argument sets the seconds of each run.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil
from commands import print_heads, print_row
from lines import CROPLINE, write_line

from cropline_cloud_sync.embedded_broker import embedded_broker
from cropline_edge.demo.model import cached_demo_model

ITEMS_PER_S, SECONDS = 30, 20
BARE_TIMER = """
import random, select, sys, time
from cropline_hardware.motion.process import become_realtime
become_realtime()
late_ms = []
while True:
    due_s = time.monotonic() + random.uniform(0.01, 0.05)
    if select.select([sys.stdin], [], [], max(due_s - time.monotonic(), 0))[0]:
        break
    late_ms.append(1000 * (time.monotonic() - due_s))
print(sorted(late_ms)[int(0.99 * len(late_ms))])
"""


def measure(folder: str, broker: str, seconds: int, eye: bool, grading: bool) -> None:
    config = write_line(
        folder, speed_mm_s=3000, ejector_mm=1000, cameras=4, eye=eye, measure=grading, fps=60
    )
    command = [CROPLINE, "simulate", config, "--realtime", "--json", "--broker", broker]
    command += ["--rate", str(ITEMS_PER_S), "--items", str(ITEMS_PER_S * seconds)]
    if grading:
        subprocess.run([CROPLINE, "recipe", "examples", config], capture_output=True)
        command += ["--recipe", "apples"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    timer = subprocess.Popen([sys.executable, "-c", BARE_TIMER], **pipes)
    station = psutil.Popen(command, stderr=subprocess.DEVNULL, **pipes)
    start_s, peak_bytes, cores = time.monotonic(), 0, 0.0
    while station.poll() is None:
        with suppress(psutil.NoSuchProcess):
            processes = [station, *station.children()]
            peak_bytes = max(peak_bytes, sum(each.memory_info().rss for each in processes))
            if len(processes) >= 3 + grading:
                busy_s = sum(sum(each.cpu_times()[:2]) for each in processes)
                cores = busy_s / (time.monotonic() - start_s)
        time.sleep(0.5)
    summary, timer_ms = json.loads(station.communicate()[0]), float(timer.communicate()[0])
    cells = ["photo-eye" if eye else "cameras alone", "on" if grading else "off"]
    cells += [f"{summary['items_per_s']:.1f}"]
    cells += [summary[key] for key in ("late", "uninspected", "misrouted", "unsent")]
    cells += [f"{summary['valve_late_p99_ms']:.2f}", f"{timer_ms:.2f}"]
    print_row(*cells, round(peak_bytes / 1e6), f"{cores:.2f}")


def main(seconds: int = SECONDS) -> None:
    cached_demo_model()
    print_heads(
        *("Items found by", "Grading", "Items a second", "Late", "Uninspected", "Misrouted"),
        *("Unsent", "Valve lateness p99, ms", "Bare timer p99, ms", "Memory, MB", "Cores used"),
    )
    with tempfile.TemporaryDirectory() as folder, embedded_broker() as broker:
        for eye, grading in (True, False), (False, False), (True, True), (False, True):
            measure(folder, broker, seconds, eye, grading)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
