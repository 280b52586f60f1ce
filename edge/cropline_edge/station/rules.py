"""Each lane's rule: the recipe's grades, and a threshold for as many views as the lane has."""

from cropline_edge.config.recipe import PLAIN
from cropline_edge.config.schema import Config
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.core.grades import Scheme
from cropline_edge.core.item import Rule
from cropline_edge.fleet.recipes import Recipe
from cropline_edge.station.measuring import measurer_for
from cropline_models.errors import InputError
from cropline_models.model import Model


def rules_by_lane(
    config: Config, model: Model, recipe: Recipe | None = None, named: Model | None = None
) -> dict[int, Rule]:
    """`named` is the config's or recipe's model, where the server has put `model` in its place."""
    if recipe:
        recipe.require_classes_of(model)
    scheme = Scheme(recipe.file if recipe else PLAIN, config.outlets)
    # Retraining gives a classifier, which has no masks to measure by.
    outlining = named if named and named.info.method == "masks" else model
    measurer = measurer_for(_measuring_as(recipe, config) if recipe else config, outlining)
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
        rules[lane] = Rule(threshold, k, model.sha256, model.classify, measurer, scheme)
    return rules


def _measuring_as(recipe: Recipe, config: Config) -> Config:
    if not config.measure:
        return config
    own_masks = recipe.model and recipe.model.info.method == "masks"
    changes = recipe.file.measure.model_dump(exclude_none=True)
    changes = {"model": None if own_masks else config.measure.model} | changes
    return config.model_copy(update={"measure": config.measure.model_copy(update=changes)})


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
