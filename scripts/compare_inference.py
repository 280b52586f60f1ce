"""Compares two processors' scores: `record FOLDER` on one, then `check FOLDER` on the other."""

import json
import platform
import shutil
import sys
from pathlib import Path

import cropline_models
from cropline_models.pictures import read_picture

PICTURES = 40
TOLERANCE = 1e-3


def scores(folder: Path) -> dict[str, tuple[str, float]]:
    model = cropline_models.load(folder / "model.onnx")
    paths = sorted(path for path in (folder / "pictures").rglob("*") if path.is_file())
    chosen = paths[:: len(paths) // PICTURES][:PICTURES]
    results = {str(path): model.classify(read_picture(path)) for path in chosen}
    return {name: (result.label, result.score) for name, result in results.items()}


def record(folder: Path) -> None:
    from cropline_edge.demo.model import train_demo_model, write_pictures

    shutil.rmtree(folder, ignore_errors=True)
    (folder / "pictures").mkdir(parents=True)
    write_pictures(folder / "pictures")
    train_demo_model(folder / "model.onnx")
    (folder / "scores.json").write_text(json.dumps(scores(folder)))


def check(folder: Path) -> None:
    theirs, ours = json.loads((folder / "scores.json").read_text()), scores(folder)
    agreed = sum(ours[name][0] == label for name, (label, _) in theirs.items())
    worst = max(abs(ours[name][1] - score) for name, (_, score) in theirs.items())
    print(
        f"{platform.machine()}, Python {platform.python_version()}: the self-test passed, "
        f"{agreed} of {len(theirs)} labels agree, and scores differ by at most {worst:.1e}"
    )
    sys.exit(agreed < len(theirs) or worst > TOLERANCE)


if __name__ == "__main__":
    {"record": record, "check": check}[sys.argv[1]](Path(sys.argv[2]))
