"""Each lane's fusion rule, calibrated for the number of views that the lane has."""

from cropline_edge.config.schema import Config
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.core.item import Rule
from cropline_models.errors import InputError
from cropline_models.model import Model


def rules_by_lane(config: Config, model: Model) -> dict[int, Rule]:
    if isinstance(config, SprayerConfig) and config.uses_model:
        _require_banks(config, model)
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


def _require_banks(config: SprayerConfig, model: Model) -> None:
    bad = [name for name in model.info.classes if name not in model.info.good]
    if unknown := [name for name in config.targets.banks if name not in bad]:
        raise InputError(
            f"targets.banks names {unknown[0]!r}, but the model's targets are: {', '.join(bad)}."
        )
    if unmapped := [
        name for name in bad if name not in config.targets.banks and len(config.banks) > 1
    ]:
        raise InputError(
            f'targets.banks has no bank for {", ".join(unmapped)}. Give each one, or "none".'
        )
