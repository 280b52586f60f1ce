"""A sprayer on the simulated field: `green-on-brown` with its margins, and `real-time` loads.

The real pictures come from the folder that CROPLINE_DATA names.
"""

import resource
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from commands import data_folder, print_heads, print_row
from views import trained

from cropline_edge.config.load import parse_config
from cropline_edge.config.template import template
from cropline_edge.sim.carried import CarriedProduce
from cropline_edge.sim.field.plant import FieldPlant
from cropline_edge.sim.rendered import RenderedProduce
from cropline_edge.sim.simulation import Simulation, simulated
from cropline_edge.station.any_green import AnyGreen

TARGETS = 400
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
        drawing_s = timed_drawing(plant)
        busy_s, start_s = _busy_s(), time.monotonic()
        summary = Simulation(plant, model or AnyGreen()).run(realtime)
    elapsed_s = time.monotonic() - start_s
    return summary | {"s": elapsed_s, "cores": (_busy_s() - busy_s - sum(drawing_s)) / elapsed_s}


def timed_drawing(plant: FieldPlant) -> list[float]:
    """Return a list that gets the processor time of each frame that the simulator draws."""
    drawing_s, make_view = [], plant.view

    def view(camera):
        made = make_view(camera)
        draw = made.picture

        def picture(number):
            start_s, bgr = time.thread_time(), draw(number)
            drawing_s.append(time.thread_time() - start_s)
            return bgr

        made.picture = picture
        return made

    plant.view = view
    return drawing_s


def green_on_brown() -> None:
    print_heads(
        "Drive", "Speed from", "Margin, mm", "Hit", "Wasted", "Edge error p99, mm", "Saving"
    )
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
        figures = "{hit:.1%} {wasted:.1%} {edge_error_p99_mm:.0f} {saving:.0%}".format(**summary)
        print_row(drive, source, margin_mm, *figures.split())


def wide_boom() -> dict:
    """Two of the usual booms side by side."""
    table = sprayer(12)
    (camera,), nozzles = table["camera"], table["nozzle"]
    table["camera"] = [
        camera | {"name": side, "source": side, "y_mm": y_mm, "size_px": [1456, 1088]}
        for side, y_mm in (("left", 500), ("right", -500))
    ]
    table["nozzle"] = [nozzles[0] | {"pin": 30 + n, "y_mm": 937.5 - 125 * n} for n in range(16)]
    return table


def real_time() -> None:
    def show(name: str, mode: str, summary: dict) -> None:
        figures = "{records} {hit:.1%} {crop_hit:.1%} {uninspected} {late} {cores:.2f}"
        print_row(name, mode, *figures.format(**{"crop_hit": 0} | summary).split())

    print_heads("Run", "Mode", "Plants", "Hit", "Crop wetted", "Uninspected", "Late", "Cores")
    summary = run(wide_boom(), targets=200, steady=True, realtime=True)
    show("16 nozzles, 2 cameras, 12 km/h", "green-on-brown", summary)
    for name, mode, all_units, options in (
        ("weeds", "green-on-green", ["tiles"], ["--good", "no_weed"]),
        ("bean-leaves", "disease", ["tiles", "plants"], []),
    ):
        with tempfile.TemporaryDirectory() as folder:
            model = trained(data_folder() / name / "train", Path(folder, "m.onnx"), *options)
        for units in all_units:
            bare = {"margin_mm": 0, "crop_buffer_mm": 0, "merge_mm": 0}
            table = sprayer(3, mode=mode, units=units, max_plant_mm=125, **bare)
            # Eight lanes of 125 mm need the pixels that a real sprayer would give them.
            table["camera"][0] |= {"size_px": [1456, 1088], "tilt_deg": 0, "fov_deg": 56}
            table["model"] = {"view_ms": 2}
            produce = CarriedProduce(data_folder() / name / "test", model.info.good, 0)
            targets = 400 if units == "tiles" else 25
            summary = run(table, model, produce, targets, steady=True, realtime=True)
            show(f"{name}, as {units}", mode, summary)


def _busy_s() -> float:
    return sum(
        sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("green-on-brown", "real-time"):
        {"green-on-brown": green_on_brown, "real-time": real_time}[part]()
