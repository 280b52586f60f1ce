"""Judges a recording's items again, by another model or recipe."""

from collections import Counter
from dataclasses import replace
from typing import Any

from cropline_edge.config.recipe import RecipeFile
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.core.grades import Scheme
from cropline_edge.core.item import Finished, Item, Rule, View
from cropline_edge.core.sprayer.plants import outlet_for
from cropline_edge.fleet.recipes import Recipe
from cropline_edge.replay.player import Player
from cropline_edge.replay.regrading import Regrading
from cropline_edge.station.rules import rules_by_lane
from cropline_models.errors import InputError
from cropline_models.fusion import Prediction
from cropline_models.model import Model
from cropline_models.pictures import read_picture


class ViewMissing(Exception):
    pass


class Trial:
    """Timing stays as recorded: a view that was late or missing is so for any model."""

    def __init__(self, player: Player, model: Model | None, recipe: Recipe | None) -> None:
        if model and not player.config.uses_model:
            raise InputError("this sprayer worked green on brown, so no pictures were recorded.")
        self._player, self._model, self._recipe = player, model, recipe
        self._scheme = recipe and Scheme(recipe.file, player.config.outlets)
        self._regrading = Regrading(self._scheme)
        self._unjudged = Counter(without_pictures=0, stopped_early=0)
        self._rules: tuple[Rule | None, dict[int, Rule]] = None, {}
        if model:  # Refuse what can't work before the first item.
            self._model_rules(recipe.file if recipe else player.header.rules[1].recipe)

    def add(self, finished: Finished) -> None:
        record, views, item = finished
        assert item
        config = self._player.config
        try:
            other = item.supposing(self._rule_for(item, record["lane"]), self._predict)
        except ViewMissing:
            self._unjudged["without_pictures"] += 1
            return
        decision, grade = other.decide(item.last_doubt), other.grade(item.last_doubt)
        acquitted = record["verdict"] == "reject" and decision.verdict == "uninspected"
        if config.rig == "stand" and acquitted and not all(view.prediction for view in views):
            self._unjudged["stopped_early"] += 1  # It would have gone on to look at the rest.
            return
        if isinstance(config, SprayerConfig):
            grade = grade._replace(outlet=outlet_for(config, decision))
        pictures = [self._player.encoder.picture_name(view) for view in views if view.prediction]
        self._regrading.add(record, grade, {"number": record["number"], "views": pictures})

    def result(self) -> dict[str, Any]:
        tried = {
            "model": self._model and self._model.sha256,
            "recipe_version": self._recipe and self._recipe.version,
        }
        return tried | self._regrading.result() | self._unjudged

    def _rule_for(self, item: Item, lane: int) -> Rule:
        scheme = self._scheme or item.rule.scheme
        if not self._model:
            return replace(item.rule, scheme=scheme)
        if self._rules[0] is not item.rule:
            self._rules = item.rule, self._model_rules(scheme.recipe)
        return self._rules[1][lane]

    def _model_rules(self, file: RecipeFile) -> dict[int, Rule]:
        """As on a station, a recipe's budget and k come first, and one with a model starts anew."""
        assert self._model
        config = self._player.config
        recipe = (self._recipe or Recipe(self._player.folder, file, ""))._replace(model=None)
        changes: dict[str, Any] = {"k": file.k or config.model.k}
        if file.model or recipe.budget:
            changes |= {"max_good_lost": file.max_good_lost, "max_bad_passed": file.max_bad_passed}
        section = config.model.model_copy(update=changes)
        unmeasured = config.model_copy(update={"model": section, "measure": None})
        return rules_by_lane(unmeasured, self._model, recipe)

    def _predict(self, view: View) -> Prediction | None:
        if not self._model:
            return view.prediction
        try:
            bgr = read_picture(self._player.folder / self._player.encoder.picture_name(view))
        except (InputError, OSError):  # It was left out, or a kill cut it off.
            raise ViewMissing from None
        return self._model.classify(bgr)
