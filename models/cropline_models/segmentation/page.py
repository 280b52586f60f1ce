"""The page of `segment --compare`: one HTML file that needs nothing else."""

import base64
from collections.abc import Sequence
from html import escape
from importlib.resources import files

import cv2
import numpy as np

from cropline_models.annotate import draw
from cropline_models.dataset import as_text
from cropline_models.files import MASK_MAKER
from cropline_models.masks import DEFECT
from cropline_models.measure.pixels import Array, outlines_of
from cropline_models.pictures import Bgr
from cropline_models.segmentation.comparison import Example, Tile

OUTLINE_BGR, BACKGROUND_LIGHT = (255, 255, 0), 0.4
STYLE = """
body { max-width: 110rem; }
tr > :nth-child(2) { text-align: left; }
.pictures { grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); }
.table { margin-bottom: 1rem; }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 2px; }
"""


def render_page(table: Sequence[Sequence[str]], examples: Sequence[Example], pictures: int) -> str:
    heading, *rows = table
    body = "".join(f"<tr>{''.join(f'<td>{escape(cell)}' for cell in row)}" for row in rows)
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="generator" content="{MASK_MAKER}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Segmentation methods compared</title>
<style>{files("cropline_models.training").joinpath("report.css").read_text("utf-8")}{STYLE}</style>
<h1>Segmentation methods compared</h1>
<p>Pictures: {pictures}. Time is the median processor time on this computer, for the items and then
their defects. A station searches only a thumbnail, and only for items, so it takes less.</p>
<div class="table"><table><thead><tr>{"".join(f"<th>{cell}" for cell in heading)}</thead>
<tbody>{body}</tbody></table></div>
<p>Below, each left picture has the items outlined in cyan and their defects in magenta. The right
one is the method's own output.</p>
{"".join(map(_section, examples))}
</html>
"""


def _section(example: Example) -> str:
    figures = "".join(_figure(example.bgr, tile) for tile in example.tiles)
    return f'<h2>{escape(as_text(example.name))}</h2><div class="pictures">{figures}</div>\n'


def _figure(bgr: Bgr, tile: Tile) -> str:
    notes = [] if tile.ms is None else [f"{tile.ms:.0f} ms"]
    notes += [] if tile.iou is None else [f"IoU {tile.iou:.3f}"]
    images = _image(_marked(bgr, tile.labels), "labels") + _image(
        bgr if tile.drawing is None else tile.drawing, "output"
    )
    caption = f"<b>{escape(tile.title)}</b> <small>{', '.join(notes)}</small>"
    return f'<figure><div class="pair">{images}</div><figcaption>{caption}</figcaption></figure>'


def _marked(bgr: Bgr, labels: Array) -> Array:
    items = (labels > 0).view(np.uint8)
    dimmed = cv2.copyTo(bgr, items, cv2.convertScaleAbs(bgr, alpha=BACKGROUND_LIGHT))
    cv2.drawContours(dimmed, outlines_of(items), -1, OUTLINE_BGR, 2)
    return draw(np.asarray(dimmed, np.uint8), (labels == DEFECT) * np.uint8(255))


def _image(picture: Array, what: str) -> str:
    jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
    return f'<img alt="{what}" src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'
