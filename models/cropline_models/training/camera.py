"""What another camera would make of a picture."""

from typing import cast

import cv2
import numpy as np

from cropline_models.pictures import Bgr

_SMEARS_PX = (2, 6)
_SHARPENINGS, _SHARPENING_SIGMAS_PX = (0.3, 1.5), (0.7, 1.5)
_MAX_LOG_GAMMA = 0.25
_NOISE_LEVELS = (1, 6)
_JPEG_QUALITIES = (45, 90)


def through_a_camera(square: Bgr, random: np.random.Generator) -> Bgr:
    """With another tone curve and, by chance, smeared or sharpened, noisy and compressed.

    A model that has seen none of these takes noise for wrinkles, or the whole fruit for foreign.
    """
    shown: cv2.typing.MatLike = square
    if random.random() < 0.3:
        smear_px = int(random.integers(*_SMEARS_PX))
        shown = cv2.blur(shown, random.permutation([1, smear_px]).tolist())
    elif random.random() < 0.4:
        amount = random.uniform(*_SHARPENINGS)
        soft = cv2.GaussianBlur(shown, (0, 0), random.uniform(*_SHARPENING_SIGMAS_PX))
        shown = cv2.addWeighted(shown, 1 + amount, soft, -amount, 0)
    gamma = np.exp(random.uniform(-_MAX_LOG_GAMMA, _MAX_LOG_GAMMA))
    shown = cv2.LUT(shown, (255 * np.linspace(0, 1, 256) ** gamma).round().astype(np.uint8))
    if random.random() < 0.5:
        # Grey or coloured, and in grains of up to two pixels.
        cells, channels = int(len(square) * random.uniform(0.55, 1)), random.choice([1, 3])
        grain = random.standard_normal((cells, cells, channels), "f")
        noise = np.atleast_3d(cv2.resize(grain, square.shape[:2])) * random.uniform(*_NOISE_LEVELS)
        shown = (shown + noise).clip(0, 255).round().astype(np.uint8)
    if random.random() < 0.3:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(*_JPEG_QUALITIES))]
        return cast(Bgr, cv2.imdecode(cv2.imencode(".jpg", shown, quality)[1], cv2.IMREAD_COLOR))
    return cast(Bgr, shown)
