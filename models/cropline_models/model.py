"""Loading a model file and classifying pictures with it."""

import hashlib
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from cropline_models.calibration import Calibration, Rule
from cropline_models.crop import to_square
from cropline_models.errors import InputError
from cropline_models.fusion import Prediction
from cropline_models.info import OUTPUT_NAME, parse_info, self_test_picture
from cropline_models.pictures import Bgr
from cropline_models.runtime import Session
from cropline_models.scoring import Scorer

_SELF_TEST_TOLERANCE = 0.02  # Of the largest logit; processors round differently.


class Model:
    """A classifier that has passed its self-test. Any number of threads may share it."""

    def __init__(self, onnx: bytes, threads: int = 1) -> None:
        self.sha256 = hashlib.sha256(onnx).hexdigest()
        try:
            self._session = Session(onnx, threads)
        except Exception as error:  # onnxruntime's errors share no other base class.
            raise InputError(
                "is damaged, or not a self-contained ONNX file. Name a model from cropline train."
            ) from error
        self.info = parse_info(self._session.metadata)
        if not self._passes_self_test():
            raise InputError("fails its self-test. Copy it again, or train it again.")
        self._scorer = Scorer(self.info.classes, self.info.good)
        calibration = Calibration(self.info.held_out.good, self.info.held_out.bad)
        self._choose = lru_cache(maxsize=256)(calibration.choose)

    def classify(self, bgr: Bgr) -> Prediction:
        """Judge one view: a uint8 BGR picture of any size, filled by the item."""
        square = to_square(bgr, self.info.crop.side_px)
        return self._scorer.predict(self._session.run(square[None], OUTPUT_NAME)[0].tolist())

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
            logits = self._session.run(self_test_picture(self.info.crop.side_px)[None], OUTPUT_NAME)
        except Exception:  # The graph does not take or give what the metadata says.
            return False
        tolerance = _SELF_TEST_TOLERANCE * max(1.0, np.abs(expected).max())
        return logits.shape == expected.shape and np.allclose(logits, expected, 0, tolerance)


def load(path: str | PathLike[str], threads: int = 1) -> Model:
    """Load a model file. `threads` also sizes OpenCV's pool, which the whole process shares."""
    if threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}.")
    try:
        model = Model(Path(path).read_bytes(), threads)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name a model from cropline train.") from None
    except InputError as error:
        raise InputError(f"{path} {error}") from error
    cv2.setNumThreads(threads)
    return model
