"""The commands and Python calls that take pictures, on small inputs and on large ones.

The photographs are lemons enlarged to 4032x3024, with a sensor's noise so that each file is as
large as a phone's. It uses the models that accuracy.py and defects.py have left.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from commands import MODELS, data_folder, print_heads, print_row

from cropline_models import find_vegetation, load
from cropline_models.pictures import read_picture

MODEL = MODELS.absolute() / "quick/lemons.onnx"
SIZES = [(640, 480), (1456, 1088), (4032, 3024)]
A_CLASS = 30


def seconds(*arguments: object, repeats: int = 1) -> float:
    command = [Path(sys.executable).with_name("cropline"), *map(str, arguments)]
    spans = []
    for _ in range(repeats):
        started_s = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        spans.append(time.perf_counter() - started_s)
        if done.returncode and not done.stdout:  # `measure` may refuse a picture or two.
            sys.exit(done.stderr)
    return median(spans)


def copy_at(size: tuple[int, int], source: Path, target: Path) -> Path:
    noise = np.random.default_rng(0).integers(0, 9, (size[1], size[0], 3), np.uint8)
    for kind in sorted(source.iterdir()):
        (target / kind.name).mkdir(parents=True)
        for path in sorted(kind.iterdir())[:A_CLASS]:
            bgr = cv2.add(cv2.resize(read_picture(path), size), noise)
            cv2.imwrite(str(target / kind.name / path.name), bgr, [cv2.IMWRITE_JPEG_QUALITY, 92])
    return target


def time_commands(data: Path, test: Path, out: Path) -> dict[str, float]:
    files = sorted(data.glob("*/*"))
    (views := out / "views").mkdir(parents=True)
    for number, path in enumerate(files):
        (views / f"{number}.jpg").symlink_to(path)
    backbone = ["--backbone", path] if (path := os.environ.get("CROPLINE_BACKBONE")) else []
    started_s = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda path: cv2.imread(str(path)).shape, files))
    return {
        "Only decoding them, with `cv2.imread` on all cores": time.perf_counter() - started_s,
        "`inspect`, one picture": seconds("inspect", MODEL, files[0], repeats=3),
        "`inspect`, each an item": seconds("inspect", MODEL, *files),
        "`inspect`, a folder": seconds("inspect", MODEL, views),
        "`inspect --annotate`": seconds("inspect", MODEL, *files, "--annotate", out / "drawn"),
        "`evaluate`": seconds("evaluate", MODEL, data),
        "`train`": seconds("train", data, "-o", out / "m.onnx", *backbone),
        "`train --good-only`": seconds(
            "train", data, "--good-only", "-o", out / "g.onnx", *backbone
        ),
        "`chain`": seconds(
            "chain",
            out / "m.onnx",
            *(f"{kind.name}={MODEL}" for kind in data.iterdir()),
            *("-o", out / "c.onnx"),
        ),
        "`measure`": seconds("measure", *files, "--mm-per-px", 0.1),
        "`segment`": seconds("segment", views, "-o", out / "masks"),
        "`features`": seconds("features", data, "-o", out / "features.csv"),
        "`fit`": seconds("fit", data, "-o", out / "f.onnx"),
        "`compare`": seconds("compare", data, test, "-o", out / "compare.html", *backbone),
    }


def time_calls(picture: np.ndarray) -> None:
    print_heads("Python call, ms", *(f"{columns}x{rows}" for columns, rows in SIZES))
    for call in (load(MODEL).classify, find_vegetation):
        cells = []
        for size in SIZES:
            bgr, spans = cv2.resize(picture, size), []
            for _ in range(30):
                started_s = time.perf_counter()
                call(bgr)
                spans.append(time.perf_counter() - started_s)
            cells.append(f"{1000 * median(spans):.1f}")
        print_row(f"`{call.__name__}`", *cells)


def main() -> None:
    lemons = data_folder() / "lemons"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        print_heads("Command", "s")
        print_row("`--help`", f"{seconds('--help', repeats=9):.2f}")
        print_row("`init`", f"{seconds('init', 'conveyor', '-o', scratch / 'line.toml'):.2f}")
        (scratch / "model.onnx").symlink_to(MODEL)
        print_row("`check`", f"{seconds('check', scratch / 'line.toml', repeats=3):.2f}")

        test = copy_at(SIZES[0], lemons / "test", scratch / "test")
        columns = []
        for size in (SIZES[0], SIZES[-1]):
            data = copy_at(size, lemons / "train", scratch / f"data{size[0]}")
            columns.append(time_commands(data, test, scratch / f"out{size[0]}"))
        print_heads(f"{2 * A_CLASS} pictures, s", "640x480", "12 megapixels")
        for name in columns[0]:
            print_row(name, *(f"{column[name]:.2f}" for column in columns))
    time_calls(read_picture(min((data_folder() / "weeds/test").glob("*/*"))))


if __name__ == "__main__":
    main()
