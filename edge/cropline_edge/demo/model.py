"""The demo's model, trained on rendered fruit. `run` refuses it."""

import hashlib
import logging
import os
import tempfile
from importlib import resources
from pathlib import Path
from random import Random
from typing import cast

import cv2
import numpy as np
from numpy.typing import ArrayLike

import cropline_models
from cropline_edge.sim.camera import BELT_BGR
from cropline_edge.sim.field.view import SHADE_BGR, SOILS_BGR, soil
from cropline_edge.sim.produce import Sprite
from cropline_edge.sim.rendered import DISEASES, GOOD, GREEN_SKINS_BGR, render
from cropline_models.model import Model
from cropline_models.pictures import Bgr

PICTURES_BY_CLASS = {GOOD: 200, **dict.fromkeys(DISEASES, 100)}
# With three cameras round the belt, the nearest is at most 60 degrees from a blemish.
WIDEST_TURN_DEG = 65
HUB_TIMEOUT_S = 12.0

log = logging.getLogger(__name__)


def train_demo_model(output: Path, field: bool = False) -> None:
    """For a `field`, the fruit are green and lie on soil, where they stand for plants."""
    from cropline_models.training import train
    from cropline_models.training.backbone import hub_weights, random_weights
    from cropline_models.training.hub import HubUnreachable

    try:
        weights = hub_weights(HUB_TIMEOUT_S)
    except HubUnreachable:
        log.warning(
            "The model hub can't be reached, so the demo's model uses seeded random weights."
        )
        weights = random_weights(0)
    log.info("Training the demo's model on rendered fruit.")
    with tempfile.TemporaryDirectory() as data:
        write_pictures(Path(data), field)
        train(Path(data), output, backbone=weights, demo=True)


def write_pictures(data: Path, field: bool = False) -> None:
    rng = Random(0)
    for label, count in PICTURES_BY_CLASS.items():
        (data / label).mkdir()
        for number in range(count):
            picture = (_in_a_field if field else _on_a_belt)(
                f"training {label} {number}", label, rng
            )
            cv2.imwrite(str(data / label / f"{number}.bmp"), picture)


def _on_a_belt(name: str, label: str, rng: Random) -> Bgr:
    from cropline_models.training.quick import SIDE_PX

    turn_deg = rng.uniform(-WIDEST_TURN_DEG, WIDEST_TURN_DEG)
    # A crop of the network's own size is not resampled, so it keeps all of the sensor's noise.
    size_px = SIDE_PX if rng.random() < 0.1 else rng.randint(100, 240)
    noise = np.random.default_rng(rng.getrandbits(32)).normal(0, 2, (size_px, size_px, 3))
    belt = np.array(BELT_BGR) * rng.uniform(0.85, 1.0) + noise
    return _laid_on(belt, render(name, label, turn_deg, size_px))


def _in_a_field(name: str, label: str, rng: Random) -> Bgr:
    size_px = rng.randint(35, 90)
    plant = render(name, label, 0, size_px, GREEN_SKINS_BGR)
    top, left = rng.randrange(300), rng.randrange(300)
    bgr = _laid_on(
        soil(rng.randrange(len(SOILS_BGR)))[top : top + size_px, left : left + size_px], plant
    )
    edge = rng.randint(-2 * size_px, 2 * size_px)
    shaded = bgr[: max(edge, 0)] if rng.random() < 0.5 else bgr[:0]
    shaded[:] = shaded * SHADE_BGR
    return cast(Bgr, cv2.GaussianBlur(bgr, (0, 0), rng.uniform(0.4, 0.9)))


def _laid_on(backdrop: ArrayLike, fruit: Sprite) -> Bgr:
    assert fruit.mask is not None
    return np.where(fruit.mask[..., None], fruit.bgr, np.asarray(backdrop).astype(np.uint8))


def cached_demo_model(field: bool = False) -> Model:
    """Train it on first use, and again whenever the code that makes it has changed."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cropline"
    sources = [
        Path(__file__),
        Path(render.__code__.co_filename),
        *sorted(Path(str(resources.files("cropline_models"))).rglob("*.py")),
    ]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    path = cache / f"{'field' if field else 'demo'}-{digest[:12]}.onnx"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        train_demo_model(path, field)
    return cropline_models.load(path)
