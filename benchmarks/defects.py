"""Good-only training, masks, and foreign items. Run accuracy.py first, for its models."""

import cv2
import numpy as np
from commands import MODELS, OPTIONS_BY_SET, cropline, data_folder, print_heads, print_row, train

import cropline_models
from cropline_models.fusion import fuse
from cropline_models.metrics import auroc
from cropline_models.pictures import read_picture

GOOD_BY_SET = {"lemons": "good", "tomatoes": "fresh", "citrus-leaves": "healthy"}
SPOT_RADIUS = 0.02  # Of the picture's width.


def pictures(folder: str) -> list[np.ndarray]:
    return [read_picture(path) for path in sorted((data_folder() / folder).rglob("*.jpg"))]


def with_spot(picture: np.ndarray) -> np.ndarray:
    rows, columns = picture.shape[:2]
    centre, radius_px = (columns // 2, rows // 2), round(SPOT_RADIUS * columns)
    return cv2.circle(picture.copy(), centre, radius_px, (25, 45, 75), -1, cv2.LINE_AA)


def good_only() -> None:
    print_heads("Set", "Training time", "Item AUROC", "Good lost", "Bad passed", "AUROC, one spot")
    for name, good in GOOD_BY_SET.items():
        folder, path = data_folder() / name, MODELS / "good-only" / f"{name}.onnx"
        options = "--good-only", "--max-good-lost", "0.05", *OPTIONS_BY_SET[name]
        trained, tested = (
            train(folder / "train", path, *options),
            cropline("evaluate", path, folder),
        )
        model, clean = cropline_models.load(path), pictures(f"{name}/test/{good}")
        scores = (
            [model.classify(p).score for p in each] for each in (clean, map(with_spot, clean))
        )
        rates = (f"{tested[key]:.1%}" for key in ("good_lost", "bad_passed"))
        seconds = f"{trained['seconds']:.0f} s"
        print_row(name, seconds, f"{tested['auroc']:.3f}", *rates, f"{auroc(*scores):.3f}")


def masks() -> None:
    print_heads("Set", "Training time", "Item IoU", "Defect IoU", "Error of diseased share, points")
    folder, path = data_folder() / "coffee-lesions", MODELS / "masks" / "coffee-lesions.onnx"
    trained, scores = train(folder, path, "--masks"), cropline("evaluate", path, folder)["masks"]
    overlaps = (f"{scores[key]:.3f}" for key in ("item_iou", "defect_iou"))
    error = f"{100 * scores['diseased_share_error']:.2f}"
    print_row(folder.name, f"{trained['seconds']:.0f} s", *overlaps, error)


def foreign() -> None:
    """Each cell is the share that passes, at one view an item."""
    shown = {"empty belt": pictures("lemons/empty")}
    shown |= {name: pictures(f"{name}/test")[::3] for name in OPTIONS_BY_SET}
    print_heads("Model", *shown)
    for name in OPTIONS_BY_SET:
        model = cropline_models.load(MODELS / "quick" / f"{name}.onnx")
        threshold = model.threshold(1)
        shares = {
            other: np.mean([fuse([model.classify(p)], threshold).verdict == "pass" for p in each])
            for other, each in shown.items()
        }
        print_row(name, *("" if other == name else f"{s:.0%}" for other, s in shares.items()))


if __name__ == "__main__":
    good_only()
    masks()
    foreign()
