"""Running the installed command on the real picture sets, for the benchmarks of models.

$CROPLINE_DATA names the folder of sets, each with `train` and `test`. The small backbone comes
from $CROPLINE_BACKBONE if that is set, and otherwise from the model hub.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

MODELS = Path(".bench-models")  # Kept, so that view_speed.py can time them.
OPTIONS_BY_SET = {
    "lemons": [],
    "tomatoes": ["--group-by", r"tomato\d+"],
    "bean-leaves": [],
    "citrus-leaves": [],
    "weeds": ["--good", "no_weed"],
}


def data_folder() -> Path:
    if not (data := os.environ.get("CROPLINE_DATA")):
        sys.exit(f"Set CROPLINE_DATA to a folder that holds {', '.join(OPTIONS_BY_SET)}.")
    return Path(data)


def cropline(*arguments: str | Path) -> dict[str, Any]:
    command = [Path(sys.executable).with_name("cropline"), *arguments, "--json"]
    return dict(json.loads(subprocess.check_output(command)))


def train(data: Path, model: Path, *options: str) -> dict[str, Any]:
    """What `train` says, and `seconds` for the whole command."""
    backbone = None if {"--deep", "--masks"} & set(options) else os.environ.get("CROPLINE_BACKBONE")
    started_s = time.perf_counter()
    said = cropline(
        "train", data, "-o", model, *options, *(["--backbone", backbone] * bool(backbone))
    )
    return said | {"seconds": time.perf_counter() - started_s}


def print_heads(*heads: str) -> None:
    print(f"\n| {' | '.join(heads)} |\n|---|{'---:|' * (len(heads) - 1)}")


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
