"""The quick recipe: a ridge head on the statistics of a backbone that stays as it is."""

from cropline_models.info import OUTPUT_NAME
from cropline_models.progress import Progress
from cropline_models.training.backbone import Weights
from cropline_models.training.embedding import Embedding
from cropline_models.training.features import Extract, extract_features
from cropline_models.training.finish import Fitted
from cropline_models.training.foreign import add_foreignness
from cropline_models.training.graph import FEATURES_NAME
from cropline_models.training.head import fit_head
from cropline_models.training.heat import add_heat
from cropline_models.training.plan import Plan
from cropline_models.training.trunk import MEANS_NAME, Trunk

SIDE_PX = 192


def fit_quick(
    plan: Plan, weights: Weights, progress: Progress, extract: Extract = extract_features
) -> Fitted:
    trunk = Trunk(weights, SIDE_PX)
    features = extract(plan.paths, trunk, progress)
    means = features[:, :, : trunk.shapes[MEANS_NAME][1]]
    foreign = add_foreignness(trunk, MEANS_NAME, means, plan)
    embedding = Embedding(features)
    head = fit_head(features, embedding, plan, progress)
    logits = embedding.add_head(trunk, FEATURES_NAME, head.kernel, head.bias)
    trunk.output(trunk.name(logits, OUTPUT_NAME, (1, len(plan.classes))))
    add_heat(trunk, plan, progress)
    return Fitted(plan, trunk, head.held_out_logits, foreign)
