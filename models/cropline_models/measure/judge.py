"""Says how likely an outline is to be that of the item."""

import cv2
import numpy as np

from cropline_models.measure.pixels import Array

MIN_CELLS = 20
MIN_EDGE, MIN_CONTRAST, FULL_CHROMA = 3.0, 8.0, 25.0  # Colour differences, about ΔE.
MIN_EDGE_OVER_TEXTURE, MIN_GRIT_EDGE_OVER_TEXTURE = 2.0, 5.0
GRIT_SHARE = 0.03  # Of the picture.
MAX_BORDER_SHARE = 0.5


class Judge:
    """Scores outlines: sharp all round, large, whole, colourful and near the middle."""

    def __init__(self, lab: Array) -> None:
        steps = cv2.morphologyEx(lab, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        squares = cv2.transform(steps * steps, np.ones((1, 3), np.float32))
        # The root lets an edge that is there all round beat one that is strong in places.
        self._edges = cv2.sqrt(cv2.sqrt(squares))
        self._texture = (
            float(np.sort(some := self._edges[::4, ::4], axis=None)[some.size // 2]) ** 2
        )
        self._edges[[0, -1]] = self._edges[:, [0, -1]] = np.nan
        self._chroma = cv2.magnitude(lab[..., 1], lab[..., 2])

    def score(self, outline: Array) -> float:
        area = cv2.contourArea(outline)
        if area < MIN_CELLS:
            return 0.0
        edges = self._edges[outline[:, 0, 1], outline[:, 0, 0]]
        inner = edges[edges == edges]
        whole = len(inner) / len(edges)
        if whole < 1 - MAX_BORDER_SHARE or (edge := float(inner.mean()) ** 2) < MIN_EDGE:
            return 0.0
        hull = cv2.convexHull(outline)
        smooth = cv2.arcLength(hull, True) / cv2.arcLength(outline, True)
        solid = area / cv2.contourArea(hull)
        x, y, width, height = cv2.boundingRect(outline)
        middle = self._chroma[y + height // 4 : y + height - height // 4]
        chroma = cv2.mean(middle[:, x + width // 4 : x + width - width // 4])[0]
        small = area < GRIT_SHARE * self._edges.size
        times = MIN_GRIT_EDGE_OVER_TEXTURE if small else MIN_EDGE_OVER_TEXTURE
        if chroma < MIN_CONTRAST and edge < times * self._texture:
            return 0.0  # A shadow or a pit in rough ground.
        rows, columns = self._edges.shape
        off_middle = np.hypot((x + width / 2) / columns - 0.5, (y + height / 2) / rows - 0.5)
        colourful = 1 + min(chroma / FULL_CHROMA, 1)
        return float(
            edge * area**0.4 * whole**2 * smooth * solid * colourful * (1 - off_middle) ** 2
        )
