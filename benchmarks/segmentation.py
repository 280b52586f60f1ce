"""Each segmentation method's IoU and time, and what parting does for touching fruit.

The real pictures come from the folder that CROPLINE_DATA names. Run with PYTHONPATH=tests.
"""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

import cv2

import rigs
from cropline_edge.demo.model import cached_demo_model
from cropline_edge.sim.produce import Sprite
from cropline_hardware.cameras.recording import video_pictures
from cropline_models.locate import Locator, Scene
from cropline_models.masks import read_mask
from cropline_models.measure.pixels import box_of, picked
from cropline_models.pictures import read_picture
from cropline_models.segmentation.catalogue import BACKGROUND, CATALOGUE, STATION_METHODS
from cropline_models.segmentation.comparison import compare
from cropline_models.segmentation.labelling import labeller
from cropline_models.segmentation.mask_files import mask_names

DATA = Path(os.environ["CROPLINE_DATA"])
LEMONS, COFFEE = DATA / "lemons-on-stand", DATA / "coffee-lesions/test"
FRUIT = 400


def methods() -> None:
    # Neither set shows its empty scene.
    labellers = {name: labeller(name) for name in CATALOGUE if name != BACKGROUND}
    # The lemons with odd numbers helped to choose the settings.
    lemons = {
        p: n for p, n in mask_names([LEMONS / "images"]).items() if p.parent.name[-1] in "02468"
    }
    by_set = [
        {row["method"]: row for row in compare(labellers, names, read_picture, folder / "masks")[0]}
        for names, folder in ((mask_names([COFFEE / "images"]), COFFEE), (lemons, LEMONS))
    ]
    photo = cv2.resize(read_picture(next(iter(lemons))), (4000, 3000))
    frames = [bgr for _, bgr in video_pictures(DATA / "conveyor.gif")]
    print(
        "| Method | Leaf IoU | Lesion IoU | Lemon IoU | ms, 640x480 | ms, 12 MP | ms on a station |"
    )
    print("|---" * 7 + "|")
    for name in CATALOGUE:
        cells = ["-"] * 5
        if name in labellers:
            leaf, lemon = (rows[name] for rows in by_set)
            cells = [f"{leaf['iou']:.3f}", f"{leaf['defect_iou']:.2f}", f"{lemon['iou']:.3f}"]
            cells += [f"{lemon['ms']:.0f}", f"{ms(labellers[name], [photo] * 3):.0f}"]
        station = "refused"
        if name in STATION_METHODS:
            station = (
                f"{ms(Locator(Scene(600, 70, 240, 8, 40, 12, name), frames[0]).find, frames):.2f}"
            )
        print(f"| `{name}` |", " | ".join([*cells, station]), "|", flush=True)


def ms(work, pictures) -> float:
    times_ms = []
    for bgr in pictures:
        started_s = time.process_time()
        work(bgr)
        times_ms.append(1000 * (time.process_time() - started_s))
    return median(times_ms)


class RealOutlines(rigs.RenderedProduce):
    """Lemons cut out by their true masks, with their points and stalks."""

    names = tuple(mask_names([LEMONS / "images"]).items())

    def sprite(self, fruit, side, sides, length_px, room_px):
        picture, name = self.names[(11 * fruit.number) % len(self.names)]
        mask = (read_mask(LEMONS / "masks" / name) > 0).view("uint8")
        bgr = read_picture(picture)[box_of(mask)]
        bgr = cv2.resize(bgr, (length_px, round(length_px * len(bgr) / bgr.shape[1])))
        return Sprite(bgr, picked(mask[box_of(mask)], bgr))


def touching() -> None:
    keys = "records", "doubles", "uninspected", "misrouted", "phantoms"
    print("\n| Fruit | Found by | `segmentation` |", " | ".join(keys), "|\n" + "|---" * 8 + "|")
    for fruit, produce in ("rendered", rigs.RenderedProduce(1)), ("lemons", RealOutlines(1)):
        for finder, changes in ("photo-eye", {}), ("cameras", rigs.NO_EYE):
            for method in "background", "watershed":
                with tempfile.TemporaryDirectory() as folder:
                    run = rigs.simulate(
                        Path(folder),
                        cached_demo_model(),
                        changes | {"camera.*.segmentation": method},
                        items=FRUIT,
                        faults=["touching"],
                        seed=1,
                        produce=produce,
                    )
                counts = " | ".join(str(run.summary[key]) for key in keys)
                print(f"| {fruit} | {finder} | `{method}` | {counts} |", flush=True)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    methods()
    touching()
