"""Accuracy as the light fades and the lens blurs, beside what the station's alarms measure.

The real pictures come from the folder that CROPLINE_DATA names.
"""

import math
import os
import tempfile
from pathlib import Path
from statistics import mean

import cv2
import numpy as np
from views import trained

from cropline_edge.sim.camera import BELT_BGR
from cropline_edge.station.image_watch import BLUR_LIMITS_PX, LIGHT_LIMITS
from cropline_models.crop import to_square
from cropline_models.dataset import read_dataset
from cropline_models.image_quality import MODEL_SIDE_PX, blur_px, light_change, typical_blur_px
from cropline_models.pictures import read_picture

SETS = {"lemons": [], "tomatoes": ["--group-by", r"tomato\d+"], "citrus-leaves": []}
ALARMS = ("none", "alarm", "stops the feed")


def lit(*gains):
    return lambda bgr: cv2.transform(bgr, np.diag(gains))


def blurred(sigma_px):
    return lambda bgr: cv2.GaussianBlur(bgr, (0, 0), sigma_px)


def noisy(levels):
    random = np.random.default_rng(0)
    return lambda bgr: random.normal(bgr, levels).clip(0, 255).round().astype(np.uint8)


def compressed(bgr):
    return cv2.imdecode(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 50])[1], 1)


CHANGES = {
    "none": lit(1.0, 1.0, 1.0),
    **{f"light {gain - 1:+.0%}": lit(gain, gain, gain) for gain in (0.88, 1.12, 0.75, 0.6)},
    "blue -12%": lit(0.88, 1.0, 1.0),
    "noise of 4 levels": noisy(4),
    "JPEG quality 50": compressed,
    **{f"blur {sigma_px} px": blurred(sigma_px) for sigma_px in (0.5, 0.8, 1.2, 2, 3)},
}


def main() -> None:
    data, cells = Path(os.environ["CROPLINE_DATA"]), {name: [] for name in CHANGES}
    belt = np.full((32, 32, 3), BELT_BGR, np.uint8)
    for name, options in SETS.items():
        with tempfile.TemporaryDirectory() as folder:
            model = trained(data / name / "train", Path(folder, "m.onnx"), *options)
        views = [
            (item.label, view) for item in read_dataset(data / name / "test") for view in item.views
        ]
        pictures = [(label, to_square(read_picture(view), MODEL_SIDE_PX)) for label, view in views]
        usual_px = typical_blur_px(blur_px(bgr) for _, bgr in pictures)
        for change_name, change in CHANGES.items():
            changed = [(label, change(bgr)) for label, bgr in pictures]
            accuracy = mean(model.classify(bgr).label == label for label, bgr in changed)
            added_px = math.sqrt(
                max(typical_blur_px(blur_px(bgr) for _, bgr in changed) ** 2 - usual_px**2, 0)
            )
            level = max(
                sum(added_px > limit for limit in BLUR_LIMITS_PX),
                sum(light_change(belt, change(belt)) > limit for limit in LIGHT_LIMITS),
            )
            cells[change_name].append(f"{accuracy:.1%}, {ALARMS[level]}")
    print("| Change |", " | ".join(SETS), "|\n" + "|---" * (len(SETS) + 1) + "|")
    for name, row in cells.items():
        print(f"| {name} |", " | ".join(row), "|")


if __name__ == "__main__":
    main()
