"""How true and how fast measuring is. Give it the Python that has PlantCV.

Run it with tests/ on the import path, for the ray tracer.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from lines import CROPLINE
from skimage.measure import regionprops

from cropline_models import load
from cropline_models.masks import read_mask
from cropline_models.measure.outline import find_outline
from cropline_models.measure.pixels import depths, largest_part
from cropline_models.measure.shape import shape_of
from cropline_models.measure.stems import without_stems
from cropline_models.pictures import read_picture
from studio import Camera, Fruit, on_a_stand, photograph, towards, unit

DATA = Path(os.environ["CROPLINE_DATA"])
FRUIT = 24
SKINS = (235, 150, 30), (190, 40, 35), (230, 205, 50), (140, 180, 60)
BACKDROPS = (40, 80, 150), (235, 235, 235), (25, 25, 25)
# On lemons 1 to 5 the reference outlines lie this far outside the peel.
REFERENCE_MARGIN_PX = 5.5


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def run(*args: object) -> list[dict]:
    done = subprocess.run([CROPLINE, *map(str, args), "--json"], capture_output=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def drawn_fruit(number: int, rng: np.random.Generator) -> Fruit:
    """One or two blemishes, where a ring of views sees them whole. Every other fruit has a stem."""
    diameter_mm, first_deg = 40 + 60 * number / (FRUIT - 1), rng.uniform(0, 360)
    blemishes = [
        (towards(first_deg + apart_deg, rng.uniform(-25, 25)), rng.uniform(30, 4 * diameter_mm))
        for apart_deg in (0, rng.uniform(70, 290))[: 1 + number % 3 // 2]
    ]
    stem = unit((*rng.normal(0, 0.25, 2), 1)) if number % 2 else None
    return Fruit(diameter_mm, SKINS[number // 2 % len(SKINS)], tuple(blemishes), stem)


def rendered(folder: Path) -> None:
    heading(
        "Views",
        "Worst diameter error, mm",
        "Defect area error: mean",
        "worst",
        "Right count",
        "Seen",
    )
    for views in (1, 4, 6, 8):
        rng, items = np.random.default_rng(views), []
        fruit = [drawn_fruit(number, rng) for number in range(FRUIT)]
        for number, each in enumerate(fruit):
            items.append(item := folder / f"{views}-{number}")
            item.mkdir()
            backdrop = BACKDROPS[number % len(BACKDROPS)]
            if views == 1:
                above = Camera((0, 0, 400), up=(0, 1, 0), size_px=(640, 480))
                middle = (*rng.uniform((-45, -20), (45, 20)), each.diameter_mm / 2)
                pictures = [photograph(each, above, middle=middle, backdrop=backdrop, floor=True)]
            else:
                pictures = on_a_stand(
                    each, views, backdrop=backdrop, camera={"size_px": (400, 360)}
                )
            for n, bgr in enumerate(pictures):
                cv2.imwrite(str(item / f"{n}.jpg"), bgr)
        lens = ("--distance-mm", 400, "--on-table") if views == 1 else ("--distance-mm", 300)
        found = run("measure", *items, "--mm-per-px", 0.4, *lens)
        pairs = list(zip(found, fruit, strict=True))
        worst_mm = max(abs(seen["diameter_mm"] - true.diameter_mm) for seen, true in pairs)
        errors = [
            abs(seen["spot_area_mm2"] / sum(area for _, area in true.blemishes) - 1)
            for seen, true in pairs
        ]
        right = sum(seen["spot_count"] == len(true.blemishes) for seen, true in pairs)
        spots = f"{np.mean(errors):.1%}", f"{max(errors):.1%}", f"{right} of {FRUIT}"
        share = f"{np.mean([seen['surface_seen'] for seen in found]):.0%}"
        if views == 1:
            row("1, lying on a table", f"{worst_mm:.2f}", "", "", "", share)
        else:
            row(f"{views}, on a stand", f"{worst_mm:.2f}", *spots, share)


def iou(one: np.ndarray, other: np.ndarray) -> float:
    return np.count_nonzero(one & other) / np.count_nonzero(one | other)


def lemons(folder: Path) -> None:
    """Settings were chosen, and the model is trained, on lemons 1 to 5. These are the others."""
    data = DATA / "lemons-on-stand"
    names = sorted(path.name for path in (data / "images").iterdir())
    for part, name in product(("images", "masks"), names[:5]):
        shutil.copytree(data / part / name, folder / "lemons" / part / name)
    run("train", folder / "lemons", "--masks", "-o", folder / "lemons.onnx")
    model = load(folder / "lemons.onnx")
    heading("Lemon", "Clipped", "No model: IoU as drawn", "margin removed", "Masks model: as drawn")
    for name in names[5:]:
        scores = []
        for path in sorted((data / "images" / name).iterdir()):
            bgr = read_picture(path)
            drawn = read_mask(data / "masks" / name / f"{path.stem}.png") > 0
            peel = depths(drawn.view(np.uint8)) > REFERENCE_MARGIN_PX
            ours = without_stems(find_outline(bgr)).mask > 0
            learnt = largest_part(np.minimum(model.segment(bgr), 1)) > 0  # As `measure` takes it.
            clipped = (bgr.max(axis=2)[peel] == 255).mean()
            scores.append([clipped, iou(ours, drawn), iou(ours, peel), iou(learnt, drawn)])
        clipped, *ious = np.mean(scores, axis=0)
        row(name, f"{clipped:.0%}", *(f"{each:.3f}" for each in ious))


def agreement() -> None:
    paths = [*DATA.glob("coffee-lesions/test/masks/*"), *DATA.glob("lemons-on-stand/masks/*/*")]
    names = {
        "area_mm2": "area",
        "diameter_mm": "equivalent_diameter_area",
        "max_diameter_mm": "feret_diameter_max",
        "perimeter_mm": "perimeter_crofton",
        "convexity": "solidity",
        "eccentricity": "eccentricity",
    }
    ratios = []
    for path in paths:
        mask = np.minimum(read_mask(path), 1)
        ours, (theirs,) = shape_of(mask), regionprops(mask)
        ratios.append([ours[name] / theirs[other] for name, other in names.items()])
    heading("Figure", "scikit-image's", f"Worst difference on {len(paths)} masks")
    for pair, worst in zip(names.items(), np.abs(np.array(ratios) - 1).max(axis=0), strict=True):
        row(*pair, f"{worst:.2%}")


def speed(peer_python: str) -> None:
    script = Path(__file__).with_name("peer_plantcv.py")
    models = Path(__file__).parents[1] / "models"
    command = [peer_python, script, DATA / "coffee-lesions/test"]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, check=True, env=os.environ | {"PYTHONPATH": str(models)}
    )
    times = json.loads(done.stdout)
    heading("On a 512x256 leaf and its mask", "ms", "Share")
    for name, ms in times.items():
        row(name, f"{ms:.2f}", f"{ms / max(times.values()):.2f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rendered(Path(folder))
        lemons(Path(folder))
    agreement()
    speed(sys.argv[1])


if __name__ == "__main__":
    main()
