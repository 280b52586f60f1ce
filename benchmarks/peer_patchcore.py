"""Times anomalib's PatchCore for view_speed.py, as peer_ultralytics.py does Ultralytics.

ResNet-18 at 256 px, with the memory bank that its default coreset keeps of 121 pictures. Neither
the weights nor the bank's content affect the time, so both are random.
"""

import json
import sys
import time

answers, sys.stdout = sys.stdout, sys.stderr

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402
from anomalib.models.image.patchcore.torch_model import PatchcoreModel  # noqa: E402

torch.set_num_threads(1)
torch.set_grad_enabled(False)
cv2.setNumThreads(1)
model = PatchcoreModel(["layer2", "layer3"], "resnet18", pre_trained=False).eval()
model.memory_bank = torch.randn(121 * 32 * 32 // 10, 128 + 256)
frames = np.load("frames.npy")[::10]
for _ in sys.stdin:
    times_s = []
    for frame in frames:
        start_s = time.perf_counter()
        model(torch.from_numpy(cv2.dnn.blobFromImage(frame, 1 / 255, (256, 256), swapRB=True)))
        times_s.append(time.perf_counter() - start_s)
    print(json.dumps(times_s), file=answers, flush=True)
