"""Classifying pictures with a model."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.calibration import Calibration, Rule
from cropline_models.crop import centre_square, require_bgr, to_square
from cropline_models.errors import InputError
from cropline_models.fusion import Prediction
from cropline_models.info import (
    EXPLAIN_NAME,
    FOREIGN_NAME,
    HEAT_NAME,
    MASK_NAME,
    OUTPUT_NAME,
    Crop,
    ModelInfo,
    self_test_picture,
)
from cropline_models.masks import Mask, enlarge_labels
from cropline_models.pictures import Bgr
from cropline_models.runtime import Session
from cropline_models.scoring import Scorer

_SELF_TEST_TOLERANCE = 0.02  # Of the largest logit; processors round differently.


class Model:
    """A classifier that has passed its self-test. Any number of threads may share it."""

    def __init__(self, session: Session, info: ModelInfo, sha256: str) -> None:
        self._session, self.info, self.sha256 = session, info, sha256
        # A photograph may be decoded this small and give the same answer.
        self.min_side_px = 2 * info.crop.side_px
        self._input = graph_input(self.info.crop, self.info.extractor)
        self._outputs = [OUTPUT_NAME, *self._session.outputs & {FOREIGN_NAME}]
        if not self._passes_self_test():
            raise InputError("fails its self-test. Copy it again, or train it again.")
        self._scorer = Scorer(self.info.classes, self.info.good)
        calibration = Calibration(self.info.held_out.good, self.info.held_out.bad)
        self._choose = lru_cache(maxsize=256)(calibration.choose)

    def classify(self, bgr: Bgr) -> Prediction:
        """Judge one view: a uint8 BGR picture of any size, filled by the item."""
        logits, *foreignness = self._session.run_all(self._input(bgr), self._outputs)
        foreign = any(each.item() >= 1 for each in foreignness)
        return self._scorer.predict(logits[0].tolist(), foreign)

    def logits(self, bgr: Bgr) -> list[float]:
        """One for each of `info.classes`."""
        return list(self._session.run(self._input(bgr), OUTPUT_NAME)[0].tolist())

    def defect_map(self, bgr: Bgr) -> NDArray[np.uint8] | None:
        """A small square to stretch over the picture: 0 where it is sound, up to 255 at a defect.

        Imported and classical models can't tell.
        """
        if HEAT_NAME not in self._session.outputs:
            return None
        (heat,) = self._session.run_all(self._input(bgr), [HEAT_NAME], EXPLAIN_NAME)
        return np.asarray(cv2.convertScaleAbs(heat[0, 0], alpha=255), np.uint8)

    def segment(self, bgr: Bgr) -> Mask:
        """A label for each pixel: 0 background, 1 item, 2 defect, 3 stem end."""
        if MASK_NAME not in self._session.outputs:
            raise InputError("this model gives no masks. Make one with cropline train --masks.")
        return enlarge_labels(self._session.run(self._input(bgr), MASK_NAME)[0], bgr.shape)

    def rule(
        self,
        views: int,
        *,
        k: int | None = None,
        max_good_lost: float | None = None,
        max_bad_passed: float | None = None,
    ) -> Rule:
        """The rule for so many views. What is not given is as chosen in training."""
        rule = replace(self.info.rule, views=views, k=min(self.info.k, views) if k is None else k)
        if max_good_lost is None and max_bad_passed is None:
            return rule
        return replace(rule, max_good_lost=max_good_lost, max_bad_passed=max_bad_passed)

    def threshold(
        self,
        views: int,
        *,
        k: int | None = None,
        max_good_lost: float | None = None,
        max_bad_passed: float | None = None,
    ) -> float:
        """The score from which a view condemns its item, on a rig with so many views an item."""
        rule = self.rule(views, k=k, max_good_lost=max_good_lost, max_bad_passed=max_bad_passed)
        return self._choose(rule).threshold

    def _passes_self_test(self) -> bool:
        expected = np.array([self.info.self_test_logits])
        try:
            logits = self._session.run(
                self._input(self_test_picture(self.info.crop.side_px)), OUTPUT_NAME
            )
        except Exception:  # The graph does not take or give what the metadata says.
            return False
        tolerance = _SELF_TEST_TOLERANCE * max(1.0, np.abs(expected).max())
        return logits.shape == expected.shape and np.allclose(logits, expected, 0, tolerance)


def graph_input(crop: Crop, extractor: dict[str, Any] | None) -> Callable[[Bgr], NDArray[Any]]:
    """The function that turns a picture into what a graph takes."""
    if extractor is None:
        square = centre_square if crop.rule == "centre" else to_square
        return lambda bgr: square(bgr, crop.side_px)[None]
    extract = import_module("cropline_models.classical").extractor(extractor)

    def features(bgr: Bgr) -> NDArray[np.float32]:
        require_bgr(bgr)
        return np.asarray(extract(bgr), np.float32)[None]

    return features
