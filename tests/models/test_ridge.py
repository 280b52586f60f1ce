import numpy as np
import pytest

from cropline_models.metrics import auroc
from cropline_models.training.ridge import Ridge


@pytest.mark.parametrize("width", [5, 40, 80])  # Against 15 rows a group, and 60 in all.
def test_held_out_predictions_equal_a_refit_without_the_group(width):
    random = np.random.default_rng(0)
    features = random.normal(3, random.uniform(1, 5, width), (30, 2, width))
    targets = random.normal(size=(30, 3)).astype("f")
    groups = random.permutation(30) % 4
    ridge = Ridge(features.astype("f"), groups, embed=lambda rows: rows / 3)
    rows = np.concatenate([features / 3, np.ones((30, 2, 1))], axis=2)

    def refit(kept):
        x, y = rows[kept].reshape(-1, width + 1), np.repeat(targets[kept], 2, axis=0)
        return rows @ np.linalg.solve(x.T @ x + np.diag([0.1 * 2 * width] * width + [0]), x.T @ y)

    held_out = ridge.held_out(targets, 0.1)
    for group in range(4):
        left = groups == group
        np.testing.assert_allclose(held_out[left], refit(~left)[left], atol=3e-3)
    kernel, bias = ridge.fit(targets, 0.1)
    np.testing.assert_allclose(features / 3 @ kernel + bias, refit(groups >= 0), atol=3e-3)


def test_auroc_counts_a_tie_as_half():
    assert auroc([0.1, 0.5], [0.5, 0.9]) == 3.5 / 4
