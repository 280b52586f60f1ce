"""Times Ultralytics `predict` for view_speed.py, in the peers' own environment.

For each line on standard input it predicts every frame once, and prints the times in seconds.
"""

import json
import os
import sys
import time

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "ORT_DISABLE_TELEMETRY": "1"}
answers, sys.stdout = sys.stdout, sys.stderr

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import onnxruntime  # noqa: E402, TID251
import torch  # noqa: E402
from ultralytics import YOLO  # noqa: E402


class OneThreadSession(onnxruntime.InferenceSession):
    """Ultralytics has no setting for this."""

    def __init__(self, path, *_, **__):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        super().__init__(path, options, providers=["CPUExecutionProvider"])


# Built from its YAML: weights don't affect the time.
exported = YOLO("yolo11n-cls.yaml").export(format="onnx", imgsz=224, device="cpu")
onnxruntime.InferenceSession = OneThreadSession
model, frames = YOLO(exported, task="classify"), np.load("frames.npy")
model.predict(frames[0], imgsz=224, device="cpu", verbose=False)
torch.set_num_threads(1)
cv2.setNumThreads(1)
for _ in sys.stdin:
    times_s = []
    for frame in frames:
        start_s = time.perf_counter()
        model.predict(frame, imgsz=224, device="cpu", verbose=False)
        times_s.append(time.perf_counter() - start_s)
    print(json.dumps(times_s), file=answers, flush=True)
