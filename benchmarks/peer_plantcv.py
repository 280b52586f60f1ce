"""Times PlantCV and cropline by turns, in one process. It runs in the peers' environment."""

import json
import sys
import time
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from plantcv import plantcv

from cropline_models.masks import read_mask
from cropline_models.measure.colour import colour_of
from cropline_models.measure.shape import shape_of

cv2.setNumThreads(1)
WORK = {
    "PlantCV `analyze.size`": lambda bgr, mask: plantcv.analyze.size(bgr, mask, n_labels=1),
    "cropline: size, shape and colour": lambda bgr, mask: (shape_of(mask), colour_of(bgr, mask)),
}
times_ms = {name: [] for name in WORK}
for path in sorted(Path(sys.argv[1], "images").iterdir()):
    bgr = cv2.imread(str(path))
    mask = np.minimum(read_mask(path.parents[1] / "masks" / f"{path.stem}.png"), 1)
    for name, work in WORK.items():
        for _ in range(3):
            start_s = time.thread_time()
            work(bgr, mask)
            times_ms[name].append(1000 * (time.thread_time() - start_s))
print(json.dumps({name: median(each) for name, each in times_ms.items()}))
