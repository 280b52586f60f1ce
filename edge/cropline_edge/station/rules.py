"""Each lane's fusion rule, calibrated for the number of views that the lane has."""

from cropline_edge.config.schema import Config
from cropline_edge.core.item import Rule
from cropline_models.model import Model


def rules_by_lane(config: Config, model: Model) -> dict[int, Rule]:
    rules = {}
    for lane in config.lanes:
        views = config.views_on(lane)
        k = min(config.model.k or model.info.k, views)
        threshold = model.threshold(
            views,
            k=k,
            max_good_lost=config.model.max_good_lost,
            max_bad_passed=config.model.max_bad_passed,
        )
        rules[lane] = Rule(threshold, k, model.sha256, model.classify)
    return rules
