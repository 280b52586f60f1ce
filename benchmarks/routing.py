"""Long runs with faults on virtual time, and real pictures on the belt.

The real pictures come from the folder that CROPLINE_DATA names.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from lines import CROPLINE, write_line

FAULTS = [f"--fault={name}" for name in ("stall", "belt-stop", "speed-change")]


def cropline(*arguments: object) -> str:
    command = [CROPLINE, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def report(name: str, config: Path, *options: object) -> None:
    summary = json.loads(cropline("simulate", config, "--json", *options))
    print(
        "| {name} | {items} | {misrouted} | {late} | {uninspected} "
        "| {good_lost:.1%} | {bad_passed:.1%} |".format(name=name, **summary),
        flush=True,
    )


def main() -> None:
    print("| Run | Items | Misrouted | Late | Uninspected | Good lost | Bad passed |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, eye in ("photo-eye", True), ("cameras alone", False):
            config = write_line(folder, speed_mm_s=600, ejector_mm=550, cameras=3, eye=eye)
            report(f"Stalls, stops, speed changes; {name}", config, "--items", 3000, *FAULTS)
        if "CROPLINE_DATA" not in os.environ:
            return
        data, model = Path(os.environ["CROPLINE_DATA"]), Path(folder, "model.onnx")
        for name, cameras, views, items, options in (
            ("lemons", 1, 1, 350, []),
            ("tomatoes", 4, 2, 63, ["--group-by", r"tomato\d+"]),
        ):
            cropline("train", data / name / "train", "-o", model, *options)
            config = write_line(
                folder, speed_mm_s=600, ejector_mm=550, cameras=cameras, views=views
            )
            pictures = ["--model", model, "--pictures", data / name / "test", "--items", items]
            report(f"Test {name}, views: {cameras * views}", config, *pictures)


if __name__ == "__main__":
    main()
