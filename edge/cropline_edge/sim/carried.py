"""Real pictures, carried along the belt as if each were a fruit."""

from collections.abc import Collection
from pathlib import Path
from random import Random
from typing import cast

import cv2

from cropline_edge.sim.produce import Fruit, Sprite
from cropline_models.dataset import GOOD_NAMES, read_dataset
from cropline_models.pictures import Bgr, read_picture


class CarriedProduce:
    """Deals the data's items in a shuffled order, and starts again when they run out."""

    def __init__(self, data: Path, good: Collection[str], seed: int) -> None:
        self.items = read_dataset(data, "test")
        self._seed = seed
        Random(seed).shuffle(self.items)
        self._good = {*GOOD_NAMES, *(name.casefold() for name in good)}

    def kind(self, number: int) -> tuple[str, bool]:
        label = self.items[number % len(self.items)].label
        return label, label.casefold() in self._good

    def sprite(self, fruit: Fruit, side: int, sides: int, length_px: int, room_px: int) -> Sprite:
        views = self.items[fruit.number % len(self.items)].views
        # A fruit lands any way round.
        first = Random(f"{self._seed} {fruit.number}").randrange(len(views))
        bgr = read_picture(views[(first + round(side * len(views) / sides)) % len(views)])
        height_px = min(round(length_px * bgr.shape[0] / bgr.shape[1]), room_px)
        sized = cv2.resize(bgr, (length_px, max(height_px, 1)), interpolation=cv2.INTER_AREA)
        return Sprite(cast(Bgr, sized), None)
