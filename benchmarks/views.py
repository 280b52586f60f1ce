"""What each further view gains and costs, on a camera ring and on a stand.

Both run on virtual time, with the configs that `init` writes and a Pi's 20 ms a view. The real
pictures come from the folder that CROPLINE_DATA names.
"""

import json
import os
import subprocess
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from lines import CROPLINE

import cropline_models
from cropline_edge.config.load import parse_config, parse_draft
from cropline_edge.config.speed import lowest_limit
from cropline_edge.config.template import template
from cropline_edge.demo.model import cached_demo_model
from cropline_edge.sim.carried import CarriedProduce
from cropline_edge.sim.rendered import RenderedProduce
from cropline_edge.sim.simulation import Simulation, plant_for, simulated
from cropline_models.dataset import read_dataset

VIEWS = (1, 2, 3, 4, 6, 8)
FOLDS = 4
DEFECT = 2  # In the masks of lemons-on-stand.


def ring(views: int, folder: Path):
    table = tomllib.loads(template("conveyor"))
    table["camera"] = [
        table["camera"][0] | {"name": f"c{n}", "source": f"c{n}"} for n in range(views)
    ]
    table["ejector"][0]["position_mm"] = 900
    table["belt"]["speed_mm_s"] = int(lowest_limit(parse_draft(table, folder / "c")).speed_mm_s)
    return parse_config(table, folder / "c")


def stand(views: int, folder: Path):
    table = tomllib.loads(template("stand"))
    table["stand"]["stops"] = views
    return parse_config(table, folder / "c")


def trained(data: Path, model: Path, *options: str):
    subprocess.run(
        [CROPLINE, "train", data, "-o", model, *options], check=True, capture_output=True
    )
    return cropline_models.load(model)


def folds(data: Path, folder: Path, repeats: int):
    """These sets have no test part, so each fruit is judged by a model that never saw it."""
    items = read_dataset(data)
    for fold in range(FOLDS):
        parts = folder / f"{data.name}-{fold}"
        for number, item in enumerate(items):
            link = parts / ("out" if number % FOLDS == fold else "in") / item.label / item.name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(item.views[0].parent.resolve())
        model = trained(parts / "in", parts / "m.onnx")
        produce = CarriedProduce(parts / "out", model.info.good, 0)
        yield model, produce, repeats * len(produce.items)


def cropped_lemons(source: Path, folder: Path) -> Path:
    """Cut each lemon out of its frame. One with a defect in any of its masks is bad."""
    for lemon in sorted((source / "images").iterdir()):
        views = sorted(lemon.iterdir())
        masks = [cv2.imread(str(source / "masks" / lemon.name / f"{v.stem}.png"), 0) for v in views]
        output = folder / ("bad" if any(DEFECT in mask for mask in masks) else "good") / lemon.name
        output.mkdir(parents=True)
        for view, mask in zip(views, masks, strict=True):
            x, y, width, height = cv2.boundingRect(np.uint8(mask > 0))
            cv2.imwrite(
                str(output / view.name), cv2.imread(str(view))[y : y + height, x : x + width]
            )
    return folder


def measure(config, lots, folder: Path) -> tuple[str, dict]:
    counts = Counter()
    for model, produce, items in lots:
        plant = plant_for(simulated(config, folder / "run"), produce, items)
        summary = Simulation(plant, model).run()
        assert summary["misrouted"] == 0, summary
        good = sum(fruit.good for fruit in plant.fruit)
        counts.update(good=good, bad=items - good, lost=summary["good_lost"] * good)
        counts.update(passed=summary["bad_passed"] * (items - good))
    caught, lost = 1 - counts["passed"] / counts["bad"], counts["lost"] / counts["good"]
    return f"{caught:.0%} / {lost:.0%}", summary


def realtime_cycle(folder: Path) -> str:
    config = folder / "stand.toml"
    config.write_text(template("stand").replace("stop_early = true", "stop_early = false"))
    command = [CROPLINE, "simulate", config, "--items", "10", "--realtime", "--json"]
    summary = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return (
        "In real time, 6 views: {cycle_s:.2f} s; mechanical minimum {mechanical_s:.2f} s.".format(
            **summary
        )
    )


def main() -> None:
    data = Path(os.environ["CROPLINE_DATA"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tomato = trained(data / "tomatoes/train", folder / "t.onnx", "--group-by", r"tomato\d+")
        lemons = cropped_lemons(data / "lemons-on-stand", folder / "lemons")
        sets = {
            "tomatoes": [(tomato, CarriedProduce(data / "tomatoes/test", ["fresh"], 0), 63)],
            "apples-turning": list(folds(data / "apples-turning", folder, 3)),
            "lemons-on-stand": list(folds(lemons, folder, 4)),
            "rendered": [(cached_demo_model(), RenderedProduce(0), 160)],
        }
        print("| Rig | Views |", " | ".join(sets), "| Seconds a fruit | Mechanical minimum |")
        print("|---" * (len(sets) + 4) + "|")
        for rig in ring, stand:
            for views in VIEWS:
                results = [measure(rig(views, folder), lots, folder) for lots in sets.values()]
                last = results[-1][1]
                time_s = last.get("cycle_s") or 1 / last["items_per_s"]
                minimum = f"{last['mechanical_s']:.2f}" if rig is stand else ""
                cells = [
                    rig.__name__,
                    views,
                    *(cell for cell, _ in results),
                    f"{time_s:.2f}",
                    minimum,
                ]
                print("|", " | ".join(map(str, cells)), "|", flush=True)
        print(realtime_cycle(folder))


if __name__ == "__main__":
    main()
