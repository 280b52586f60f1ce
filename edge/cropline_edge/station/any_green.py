"""Takes the place of the model in green-on-brown, where whatever is green is a target."""

import hashlib

from cropline_models.calibration import Rule
from cropline_models.fusion import Prediction
from cropline_models.info import HeldOut, ModelInfo
from cropline_models.model import Model
from cropline_models.pictures import Bgr

LABEL = "vegetation"


class AnyGreen(Model):
    def __init__(self) -> None:
        self.sha256 = hashlib.sha256(b"green-on-brown").hexdigest()
        self.info = ModelInfo.model_construct(
            classes=("ground", LABEL),
            good=("ground",),
            demo=False,
            rule=Rule(views=1),
            held_out=HeldOut(good=[[[-10.0]]], bad=[[[10.0]]]),
        )

    def classify(self, bgr: Bgr) -> Prediction:
        return Prediction(LABEL, 1.0, LABEL)

    def threshold(self, views: int, **_: float | None) -> float:
        return 0.5
