"""The demo's model, trained on rendered fruit. `run` refuses it."""

import hashlib
import logging
import os
import tempfile
from importlib import resources
from pathlib import Path
from random import Random

import cv2
import numpy as np

import cropline_models
from cropline_edge.sim.camera import BELT_BGR
from cropline_edge.sim.rendered import DISEASES, GOOD, render
from cropline_models.model import Model

PICTURES_BY_CLASS = {GOOD: 200, **dict.fromkeys(DISEASES, 100)}
# With three cameras round the belt, the nearest is at most 60 degrees from a blemish.
WIDEST_TURN_DEG = 65
HUB_TIMEOUT_S = 12.0

log = logging.getLogger(__name__)


def train_demo_model(output: Path) -> None:
    from cropline_models.training import train
    from cropline_models.training.backbone import HubUnreachable, hub_weights, random_weights

    try:
        weights = hub_weights(HUB_TIMEOUT_S)
    except HubUnreachable:
        log.warning(
            "The model hub can't be reached, so the demo's model uses seeded random weights."
        )
        weights = random_weights(0)
    log.info("Training the demo's model on rendered fruit.")
    with tempfile.TemporaryDirectory() as data:
        write_pictures(Path(data))
        train(Path(data), output, backbone=weights, demo=True)


def write_pictures(data: Path) -> None:
    rng = Random(0)
    for label, count in PICTURES_BY_CLASS.items():
        (data / label).mkdir()
        for number in range(count):
            turn_deg = rng.uniform(-WIDEST_TURN_DEG, WIDEST_TURN_DEG)
            fruit = render(f"training {label} {number}", label, turn_deg, rng.randint(100, 240))
            assert fruit.mask is not None
            belt = np.array(BELT_BGR) * rng.uniform(0.85, 1.0)
            bgr = np.where(fruit.mask[..., None], fruit.bgr, belt.astype(np.uint8))
            cv2.imwrite(str(data / label / f"{number}.bmp"), bgr)


def cached_demo_model() -> Model:
    """Train it on first use, and again whenever the code that makes it has changed."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cropline"
    sources = [
        Path(__file__),
        Path(render.__code__.co_filename),
        *sorted(Path(str(resources.files("cropline_models"))).rglob("*.py")),
    ]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    path = cache / f"demo-{digest[:12]}.onnx"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        train_demo_model(path)
    return cropline_models.load(path)
