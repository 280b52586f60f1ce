"""One 640x480 frame in memory to a result, on one thread, in turns with the peers.

It includes the models that accuracy.py and defects.py have left.

Usage: view_speed.py PEER_PYTHON
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np
from commands import MODELS, print_heads, print_row

from cropline_edge.config.load import parse_config
from cropline_edge.config.template import template
from cropline_edge.demo.model import cached_demo_model
from cropline_edge.sim.rendered import RenderedProduce
from cropline_edge.sim.simulation import plant_for
from cropline_models import find_vegetation, load
from cropline_models.locate import Locator, Scene

FRAMES, ROUNDS = 50, 20
PEERS = {
    "Ultralytics `predict`, YOLO11n-cls as ONNX": "peer_ultralytics.py",
    "anomalib PatchCore, ResNet-18": "peer_patchcore.py",
}


def main() -> None:
    model = cached_demo_model()
    config = parse_config(tomllib.loads(template("conveyor")), Path("bench.toml"))
    camera = config.camera[0]
    plant = plant_for(config, RenderedProduce(0), FRAMES, items_per_s=1)
    view = plant.view(camera)
    in_view_s = [plant.belt.s_at(fruit.middle_mm + camera.position_mm) for fruit in plant.fruit]
    frames = [view.picture(round(at_s * camera.fps)) for at_s in in_view_s]
    locator = Locator(Scene(camera.field_mm, 50, 90, 8, 40, 12), view.picture(0))

    def locate_crop_classify(bgr):
        blobs = locator.find(bgr)
        locator.learn(travel_mm=1)
        blob = min(blobs, key=lambda each: abs(each.left_mm + each.right_mm - camera.field_mm))
        return model.classify(locator.crop(bgr, blob.left_mm, blob.right_mm))

    ours = {
        "`classify`": model.classify,
        "locate, crop and `classify`": locate_crop_classify,
        "`find_vegetation`": find_vegetation,
    }
    for method in ("deep", "good-only", "masks"):
        for path in sorted((MODELS / method).glob("*.onnx"))[:1]:
            ours[f"`classify`, `--{method}`"] = load(path).classify
    times_s = {name: [] for name in (*PEERS, *ours)}
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        log = stack.enter_context(Path(folder, "log").open("w"))
        np.save(Path(folder, "frames.npy"), frames)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        peers = {}
        for name, script in PEERS.items():
            command = [Path(sys.argv[1]).absolute(), Path(__file__).absolute().with_name(script)]
            process = subprocess.Popen(command, cwd=folder, text=True, bufsize=1, **pipes)
            peers[name] = stack.enter_context(process)
        for _ in range(ROUNDS):
            for name, peer in peers.items():
                print(file=peer.stdin)
                answer = peer.stdout.readline() or sys.exit(Path(log.name).read_text())
                times_s[name] += json.loads(answer)
            for name, function in ours.items():
                for frame in frames:
                    start_s = time.perf_counter()
                    function(frame)
                    times_s[name].append(time.perf_counter() - start_s)
    print_heads("", "Median, ms", "Times faster than Ultralytics")
    for name, each in times_s.items():
        ratio = median(times_s[next(iter(PEERS))]) / median(each)
        print_row(name, f"{1000 * median(each):.2f}", f"{ratio:.2f}")


if __name__ == "__main__":
    main()
