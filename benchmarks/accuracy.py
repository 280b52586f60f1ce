"""Accuracy, training time and whole-item errors on real pictures, through the installed command.

$CROPLINE_DATA names the folder of picture sets, each with `train` and `test`. The backbone comes
from $CROPLINE_BACKBONE if that is set, and otherwise from the model hub.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

OPTIONS_BY_SET = {
    "lemons": [],
    "tomatoes": ["--group-by", r"tomato\d+"],
    "bean-leaves": [],
    "citrus-leaves": [],
    "weeds": ["--good", "no_weed"],
}
COLUMNS = (
    "Set",
    "Training pictures",
    "Training time",
    "Test accuracy a picture",
    "Views an item",
    "Good items lost",
    "Bad items passed",
    "Item AUROC",
)


def cropline(*arguments: str | Path) -> dict[str, Any]:
    command = [Path(sys.executable).with_name("cropline"), *arguments, "--json"]
    return dict(json.loads(subprocess.check_output(command)))


def measure(folder: Path, options: list[str], model: Path) -> list[str]:
    started_s = time.perf_counter()
    trained = cropline("train", folder / "train", "-o", model, *options)
    training_s = time.perf_counter() - started_s
    tested = cropline("evaluate", model, folder / "test")
    good, bad = tested["good_items"], tested["bad_items"]
    return [
        folder.name,
        str(trained["pictures"]),
        f"{training_s:.1f} s",
        f"{tested['view_accuracy']:.1%}",
        str(trained["views"]),
        f"{round(tested['good_lost'] * good)} of {good}",
        f"{round(tested['bad_passed'] * bad)} of {bad}",
        f"{tested['auroc']:.3f}",
    ]


def main() -> None:
    if not (data := os.environ.get("CROPLINE_DATA")):
        sys.exit(f"Set CROPLINE_DATA to a folder that holds {', '.join(OPTIONS_BY_SET)}.")
    backbone = os.environ.get("CROPLINE_BACKBONE")
    common = ["--backbone", backbone] if backbone else []
    print(f"| {' | '.join(COLUMNS)} |\n|---|{'---:|' * (len(COLUMNS) - 1)}")
    with tempfile.TemporaryDirectory() as scratch:
        for name, options in OPTIONS_BY_SET.items():
            row = measure(Path(data, name), options + common, Path(scratch, f"{name}.onnx"))
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
