"""One picture of rejected fruit, each with all its views."""

from pathlib import Path

import cv2
import numpy as np

from cropline_edge.core.item import Record
from cropline_models.pictures import Bgr, read_picture

VIEW_PX, GAP_PX, LINE_PX = 110, 6, 22
COLUMNS, MOST_ITEMS = 3, 30
PAPER, INK, RED = (250, 250, 250), (40, 40, 40), (40, 40, 220)


def write_sheet(rejected: list[Record], data_dir: Path, output: Path) -> None:
    cards = [_card(record, data_dir) for record in rejected[:MOST_ITEMS]]
    height_px, width_px = cards[0].shape[:2] if cards else (LINE_PX, VIEW_PX)
    rows = max(-(-len(cards) // COLUMNS), 1)
    sheet = np.full((rows * height_px + GAP_PX, COLUMNS * width_px, 3), PAPER, np.uint8)
    for n, card in enumerate(cards):
        top, left = n // COLUMNS * height_px, n % COLUMNS * width_px
        sheet[top : top + height_px, left : left + width_px] = card
    output.write_bytes(cv2.imencode(".png", sheet)[1].tobytes())


def _card(record: Record, data_dir: Path) -> Bgr:
    step_px = VIEW_PX + GAP_PX
    size_px = VIEW_PX + 2 * LINE_PX + GAP_PX, len(record["views"]) * step_px + 3 * GAP_PX
    card = np.full((*size_px, 3), PAPER, np.uint8)
    _write(card, f"#{record['number']}  {record['label']}", 2 * GAP_PX, LINE_PX, INK)
    for n, view in enumerate(record["views"]):
        left, top = 2 * GAP_PX + n * step_px, LINE_PX + GAP_PX
        if view["score"] is None or not (data_dir / view["picture"]).exists():
            continue
        picture = cv2.resize(read_picture(data_dir / view["picture"]), (VIEW_PX, VIEW_PX))
        card[top : top + VIEW_PX, left : left + VIEW_PX] = picture
        colour = RED if view["score"] >= record["threshold"] else INK
        if colour == RED:
            cv2.rectangle(card, (left, top), (left + VIEW_PX - 1, top + VIEW_PX - 1), RED, 2)
        _write(card, f"{view['camera']} {view['score']:.2f}", left, top + VIEW_PX + 15, colour)
    return card


def _write(card: Bgr, text: str, x: int, y: int, colour: tuple[int, int, int]) -> None:
    cv2.putText(card, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
