"""The quick recipe: a ridge head on the statistics of a backbone that stays as it is."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cropline_models.info import OUTPUT_NAME
from cropline_models.progress import Progress
from cropline_models.training.backbone import Weights
from cropline_models.training.embedding import Embedding
from cropline_models.training.features import Extract, extract_features
from cropline_models.training.finish import Fitted
from cropline_models.training.foreign import Familiar
from cropline_models.training.graph import FEATURES_NAME
from cropline_models.training.head import fit_head
from cropline_models.training.heat import add_heat
from cropline_models.training.plan import Plan
from cropline_models.training.trunk import MEANS_NAME, Trunk

SIDE_PX = 192


def fit_quick(plan: Plan, weights: Weights, progress: Progress, extract: Extract) -> Fitted:
    return fit_head_on(Trunk(weights, SIDE_PX), plan, progress, extract)


def fit_head_on(
    trunk: Trunk,
    plan: Plan,
    progress: Progress,
    extract: Extract = extract_features,
    judged: Sequence[bool] | None = None,
) -> Fitted:
    """`judged` marks the items whose labels the trunk has not seen, if it has seen any."""
    features = extract(plan.paths, trunk, progress)
    familiar = Familiar(features[:, :, : trunk.shapes[MEANS_NAME][1]], plan)
    embedding = Embedding(features)
    judged = judged or [True] * len(plan.items)
    head = fit_head(features, embedding, plan, judged, progress)
    logits = embedding.add_head(trunk, FEATURES_NAME, head.kernel, head.bias)
    trunk.output(trunk.name(logits, OUTPUT_NAME, (1, len(plan.classes))))
    familiar.add_to(trunk, MEANS_NAME)
    add_heat(trunk, plan, progress)
    kept = plan.by_picture(judged) > 0
    return Fitted(plan.only(judged), trunk, head.held_out_logits[kept], familiar.strays[kept])


def view_labels(plan: Plan, weights: Weights, progress: Progress) -> NDArray[np.intp]:
    """Each picture's class, with the clean sides of bad items as good."""
    if len(plan.paths) == len(plan.items):
        return plan.by_picture(plan.labels)
    features = extract_features(plan.paths, Trunk(weights, SIDE_PX), progress)
    return fit_head(features, Embedding(features), plan, [True] * len(plan.items), progress).labels
