import numpy as np

from cropline_models.runtime import Session
from cropline_models.training.backbone import random_weights
from cropline_models.training.pixels import Pixels
from cropline_models.training.trunk import Trunk


def test_training_reads_each_place_as_the_finished_graph_does():
    trunk, random = Trunk(random_weights(0), 64, texture=False), np.random.default_rng(0)
    pixels = Pixels(trunk, ["stride16", "stride8", "stride4"])
    square = random.integers(0, 255, (64, 64, 3), np.uint8)
    rows = pixels.read(square, np.arange(16 * 16))
    kernel = random.standard_normal((rows.shape[1], 1), "f")
    trunk.name(pixels.add_network(trunk, [(kernel, np.zeros(1, "f"))]), "sums", (1, 1, 16, 16))
    in_graph = Session(trunk.to_bytes("sums")).run(square[None], "sums")
    assert np.allclose(in_graph.ravel(), (rows @ kernel).ravel(), atol=1e-4 * abs(in_graph).max())
