"""A sprayer on the simulated field: hits and waste, edges, GPS margins, and the model modes.

The real pictures come from the folder that CROPLINE_DATA names.
"""

import os
import resource
import tempfile
import time
import tomllib
from pathlib import Path

from views import trained

from cropline_edge.config.load import parse_config
from cropline_edge.config.template import template
from cropline_edge.sim.carried import CarriedProduce
from cropline_edge.sim.field.plant import FieldPlant
from cropline_edge.sim.rendered import RenderedProduce
from cropline_edge.sim.simulation import Simulation, simulated
from cropline_edge.station.any_green import AnyGreen

TARGETS = 1000
SOURCES = {"encoder": None, "robot": {}, "gps": {"port": "none"}}


def sprayer(speed_km_h: float, source: str = "encoder", **targets) -> dict:
    table = tomllib.loads(template("sprayer"))
    table["travel"]["speed_km_h"] = speed_km_h
    table["targets"] |= targets
    if source != "encoder":
        table["travel"] = {"speed_km_h": speed_km_h, source: SOURCES[source]}
        table["mqtt"] = {"broker": "mqtt://unused:unused@127.0.0.1"}
    return table


def run(table, model=None, produce=None, targets=TARGETS, steady=False, realtime=False) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        config = simulated(parse_config(table, Path(folder, "c")), Path(folder, "run"))
        plant = FieldPlant(config, produce or RenderedProduce(1), targets, 1, steady=steady)
        return Simulation(plant, model or AnyGreen()).run(realtime)


def green_on_brown() -> None:
    print("| Drive | Speed from | Margin, mm | Hit | Wasted | Edge error p99, mm | Saving |")
    print("|---" * 7 + "|")
    runs = [(20, source, 30, False) for source in SOURCES]
    runs += [
        (20, "gps", 50, False),
        (20, "gps", 80, False),
        (7, "encoder", 30, True),
        (7, "gps", 30, True),
    ]
    for speed_km_h, source, margin_mm, steady in runs:
        summary = run(sprayer(speed_km_h, source, margin_mm=margin_mm), steady=steady)
        drive = "7 km/h, straight" if steady else "1 to 20 km/h, turning"
        print(
            f"| {drive} | {source} | {margin_mm} |",
            "{hit:.1%} | {wasted:.1%} | {edge_error_p99_mm:.0f} | {saving:.0%} |".format(**summary),
            flush=True,
        )


def model_modes(data: Path) -> None:
    print(
        "\n| Set | Mode | Plants | Hit | Crop wetted | Uninspected | Late "
        "| Views a second | Core used |"
    )
    print("|---" * 9 + "|")
    for name, mode, units, options in (
        ("weeds", "green-on-green", "tiles", ["--good", "no_weed"]),
        ("bean-leaves", "disease", "tiles", []),
        ("bean-leaves", "disease", "plants", []),
    ):
        with tempfile.TemporaryDirectory() as folder:
            model = trained(data / name / "train", Path(folder, "m.onnx"), *options)
        # Eight lanes of 125 mm need the pixels that a real sprayer would give them.
        table = sprayer(
            3, mode=mode, units=units, max_plant_mm=125, margin_mm=0, crop_buffer_mm=0, merge_mm=0
        )
        table["camera"][0] |= {"size_px": [1456, 1088], "tilt_deg": 0, "fov_deg": 56}
        table["model"] = {"view_ms": 2}
        produce = CarriedProduce(data / name / "test", model.info.good, 0)
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {max(cores)})
        busy_s, start_s = _busy_s(), time.monotonic()
        summary = run(
            table, model, produce, 640 if units == "tiles" else 40, steady=True, realtime=True
        )
        elapsed_s = time.monotonic() - start_s
        os.sched_setaffinity(0, cores)
        print(
            f"| {name}, as {units} | {mode} |",
            "{records} | {hit:.1%} | {crop_hit:.1%} | {uninspected} | {late} |".format(**summary),
            f"{2 * summary['records'] / elapsed_s:.0f} | {(_busy_s() - busy_s) / elapsed_s:.0%} |",
            flush=True,
        )


def _busy_s() -> float:
    return sum(
        sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )


if __name__ == "__main__":
    green_on_brown()
    model_modes(Path(os.environ["CROPLINE_DATA"]))
