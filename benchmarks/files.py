"""Reading pictures, and finding their copies.

The real pictures come from the folder that CROPLINE_DATA names.
"""

import io
import os
import time
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image

from cropline_models.crop import to_square
from cropline_models.dataset import read_dataset
from cropline_models.duplicates import duplicate_groups, fingerprint
from cropline_models.pictures import decode_picture, read_picture

SETS = ("lemons", "tomatoes", "bean-leaves", "citrus-leaves", "weeds")
SIDE_PX = 192


def jpeg(bgr, quality=85):
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


COPIES = {
    "JPEG 50": lambda bgr: jpeg(bgr, 50),
    "half size": lambda bgr: jpeg(cv2.resize(bgr, None, fx=0.5, fy=0.5)),
    "1.5 times": lambda bgr: jpeg(cv2.resize(bgr, None, fx=1.5, fy=1.5)),
    "turned": lambda bgr: jpeg(np.rot90(bgr)),
    "mirrored": lambda bgr: jpeg(bgr[:, ::-1]),
}


def best_ms(work, *args, repeats=5):
    spans = []
    for _ in range(repeats):
        started = time.process_time()
        work(*args)
        spans.append(time.process_time() - started)
    return 1000 * min(spans)


def reading(scene):
    print("| JPEG | cv2.imdecode, ms | Whole | Reduced | Mean change at 192 px, levels |")
    print("|---|---|---|---|---|")
    for size in [(640, 480), (1456, 1088), (4032, 3024)]:
        encoded = jpeg(cv2.resize(scene, size), 92)
        cells = [
            best_ms(cv2.imdecode, np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR),
            *(best_ms(decode_picture, encoded, side_px) for side_px in (None, 2 * SIDE_PX)),
            cv2.absdiff(
                *(to_square(decode_picture(encoded, px), SIDE_PX) for px in (None, 2 * SIDE_PX))
            ).mean(),
        ]
        print(f"| {size[0]}x{size[1]} |", *(f"{cell:.1f} |" for cell in cells))
    pillow_heif.register_heif_opener()
    file, photo = io.BytesIO(), Image.fromarray(cv2.resize(scene, (4032, 3024))[..., ::-1])
    photo.save(file, "HEIF", enc_params={"preset": "ultrafast"})
    print(f"\nHEIC, 4032x3024: {best_ms(decode_picture, file.getvalue(), repeats=2):.0f} ms\n")


def copies(data):
    print("| Set | Pictures | Already copies |", *(f"{name} |" for name in COPIES))
    print("|---" * (3 + len(COPIES)) + "|")
    for name in SETS:
        paths = [path for item in read_dataset(data / name / "test") for path in item.views]
        pictures = [read_picture(path) for path in paths]
        originals, count = [fingerprint(picture) for picture in pictures], len(pictures)
        cells = []
        for copy in COPIES.values():
            copied = [fingerprint(decode_picture(copy(picture))) for picture in pictures]
            groups = np.array(duplicate_groups(originals + copied))
            cells.append(f"{np.mean(groups[:count] == groups[count:]):.1%} |")
        print(f"| {name} | {count} | {count - len(set(duplicate_groups(originals)))} |", *cells)


def many(scene):
    random, small = np.random.default_rng(0), cv2.resize(scene, (600, 400))
    corners = random.integers(0, (336, 536), (50_000, 2))
    pieces = [fingerprint(small[y : y + 64, x : x + 64]) for y, x in corners]
    print()
    for count in (5_000, 50_000):
        spent_ms = best_ms(duplicate_groups, pieces[:count], repeats=1)
        print(f"Grouping {count} overlapping pieces of one photograph: {spent_ms / 1000:.1f} s")


def main() -> None:
    cv2.setNumThreads(1)
    data = Path(os.environ["CROPLINE_DATA"])
    scene = read_picture(data / "formats/exif-orientation/Landscape_1.jpg")
    reading(scene)
    copies(data)
    many(scene)


if __name__ == "__main__":
    main()
