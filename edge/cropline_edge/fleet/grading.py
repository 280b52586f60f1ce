"""What a station grades by now: its recipe, lot and shift, and the server's model and budget."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from cropline_cloud_sync.protocol.messages import Budget, Choice, Profile, SetThreshold
from cropline_edge.config.schema import Config
from cropline_edge.core.item import Labels, Rule
from cropline_edge.fleet.model_store import ModelStore
from cropline_edge.fleet.recipes import MAX_RECIPES, Recipe, find_recipe, recipe_names
from cropline_edge.fleet.state import FILE_NAME, Order, State, read_state, write_state
from cropline_models.calibration import Calibration, to_score
from cropline_models.errors import InputError
from cropline_models.model import Model

KEPT_MODELS = 4
LABELS_AND_PAUSE = {"paused", "lot", "shift"}
OFFERED_SHARES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
# A model that parts its held-out items perfectly meets every budget with one threshold.
OFFERED_LOG_ODDS = range(-6, 7)

MakeRules = Callable[[Config, Model, Recipe | None, Model], dict[int, Rule]]
"""Takes the model that classifies, and last the one that the config or recipe names."""


class NotSaved(InputError):
    pass


class InForce(NamedTuple):
    state: State
    recipe: Recipe | None
    crop: str
    base: Model
    """The model that the config or recipe names."""
    model: Model
    budget: Budget
    rules: dict[int, Rule]
    problem: str | None

    @property
    def labels(self) -> Labels:
        state = self.state
        return Labels(state.lot, state.shift, state.recipe, self.recipe and self.recipe.version)

    def labelled(self, state: State) -> "InForce":
        labels = self._replace(state=state).labels
        rules = {lane: replace(rule, labels=labels) for lane, rule in self.rules.items()}
        return self._replace(state=state, rules=rules)


class Grading:
    """`now` is replaced whole, so the station's loop may read it while other threads change it."""

    def __init__(self, config: Config, model: Model, rules: MakeRules, simulated: bool) -> None:
        self.store = ModelStore(config.station.data_dir)
        self._unsaved: str | None = None
        self._config, self._model = config, model
        self._make_rules, self._simulated = rules, simulated
        self._data_dir = config.station.data_dir
        self._enrolled = bool(config.mqtt and config.mqtt.server_key)
        self._changing = threading.RLock()
        state = State()
        try:
            state = read_state(self._data_dir)
            self.now = self._resolve(state, self._find(state.recipe))
        except (ValueError, OSError) as error:
            # The config's model may be for another fruit, so a person must look first.
            state = state.model_copy(update={"recipe": None, "paused": True})
            cause = error if isinstance(error, InputError) else f"{FILE_NAME} can't be read."
            problem = f"back on the config's model, and paused at first: {cause}"
            self.now = self._resolve(state, None)._replace(problem=problem)

    @property
    def problem(self) -> str | None:
        return self._unsaved or self.now.problem

    def change(self, **changes: Any) -> None:
        """What alters the grading takes effect only once it works and is on disk.

        Naming a recipe reads it anew.
        """
        with self._changing:
            if changes.keys() <= LABELS_AND_PAUSE:
                self._enforce(self.now.labelled(self.now.state.changed(changes)))
                return
            resolved = self._changed(changes)
            try:
                write_state(self._data_dir, resolved.state)
            except OSError as error:
                raise NotSaved(f"nothing was changed, as {_cannot_save(error)}.") from None
            self.now, self._unsaved = resolved, None

    def save_again(self) -> None:
        """Call this now and then, for what the disk did not take."""
        if self._unsaved:
            with self._changing:
                self._enforce(self.now)

    def set_threshold(self, order: SetThreshold) -> None:
        if not self._config.uses_model:
            raise InputError("this sprayer works green on brown, with no threshold.")
        with self._changing:
            fixed = order.score and (self.now.model.sha256, order.score)
            budget = order.budget or (self.now.state.budget if fixed else None)
            self.change(budget=budget, fixed_threshold=fixed)

    def adopt(self, sha256: str, base: str) -> None:
        """Put a model in the place of `base`, for whenever a recipe or the config names that."""
        with self._changing:
            successors = self.now.state.successors
            earlier = [each for each in successors.get(base, []) if each != sha256]
            self.change(successors=successors | {base: [*earlier, sha256][-KEPT_MODELS:]})

    def roll_back(self, sha256: str) -> None:
        with self._changing:
            successors = self.now.state.successors.items()
            left = {base: [each for each in kept if each != sha256] for base, kept in successors}
            self._enforce(self._changed({"successors": left}))

    def tidy(self, incoming_sha256: str) -> None:
        kept = [each for chain in self.now.state.successors.values() for each in chain]
        self.store.keep_only([*kept, incoming_sha256])

    def rules_for(self, model: Model) -> dict[int, Rule]:
        """For another model under the recipe and budget in force."""
        now = self.now
        return self._rules(model, now.budget, now.recipe, now.base)

    def _rules(
        self, model: Model, budget: Budget, recipe: Recipe | None, base: Model
    ) -> dict[int, Rule]:
        if model.info.demo and not self._simulated:
            raise InputError("that model knows only the demo's rendered fruit.")
        if not self._config.uses_model and model is not self._model:
            raise InputError("this sprayer works green on brown, with no model.")
        k = (recipe and recipe.file.k) or self._config.model.k
        section = self._config.model.model_copy(update=budget.model_dump() | {"k": k})
        return self._make_rules(
            self._config.model_copy(update={"model": section}), model, recipe, base
        )

    def profile(self) -> Profile:
        """The choices are the first lane's. Each lane meets a budget with its own threshold."""
        now, lane = self.now, self._config.lanes[0]
        info, views, k = now.model.info, self._config.views_on(lane), now.rules[lane].k
        calibration = Calibration(info.held_out.good, info.held_out.bad)

        def choice(threshold: float, budget: Budget | None) -> Choice:
            (point,) = calibration.rates([threshold], views, k)
            lost, passed = point.good_lost, point.bad_passed
            return Choice(budget=budget, threshold=threshold, good_lost=lost, bad_passed=passed)

        keys = Budget.model_fields if info.held_out.bad else ["max_good_lost"]
        shares = [Budget(**{key: share}) for key in keys for share in OFFERED_SHARES]
        budgets: dict[float, Budget | None] = dict.fromkeys(to_score(OFFERED_LOG_ODDS).tolist())
        # Of budgets that give one threshold, the later in this list stands for them.
        for budget in [*shares[::-1], Budget(), now.budget]:
            budgets[now.model.threshold(views, k=k, **budget.model_dump())] = budget
        in_use = now.rules[lane].threshold
        budgets.setdefault(in_use)
        # A budget given only in training must outlast retraining too.
        rule = now.model.rule(views, k=k, **now.budget.model_dump())
        return Profile(
            simulated=self._simulated,
            enrolled=self._enrolled,
            crop=now.crop,
            model=now.model.sha256,
            classes=list(info.classes),
            good=list(info.good),
            views=views,
            k=k,
            budget=Budget(max_good_lost=rule.max_good_lost, max_bad_passed=rule.max_bad_passed),
            current=choice(in_use, budgets[in_use]),
            choices=[choice(threshold, budgets[threshold]) for threshold in sorted(budgets)],
            recipes=recipe_names(self._config.station.recipes_dir)[:MAX_RECIPES],
        )

    def _find(self, name: str | None) -> Recipe | None:
        return find_recipe(self._config, name) if name else None

    def _enforce(self, chosen: InForce) -> None:
        """For what must not wait for the disk, or be refused with it."""
        self.now = chosen
        try:
            write_state(self._data_dir, chosen.state)
            self._unsaved = None
        except OSError as error:
            self._unsaved = f"a restart would undo the last order, as {_cannot_save(error)}"

    def _changed(self, changes: dict[str, Any]) -> InForce:
        state = self.now.state.changed(changes)
        recipe = self._find(state.recipe) if "recipe" in changes else self.now.recipe
        return self._resolve(state, recipe)

    def _resolve(self, state: State, recipe: Recipe | None) -> InForce:
        if not self._enrolled:  # What a server once chose, none could now take back.
            state = State(**state.model_dump(include=set(Order.model_fields)))
        mqtt, section = self._config.mqtt, self._config.model
        base, crop = self._model, mqtt and mqtt.crop
        budget = Budget(max_good_lost=section.max_good_lost, max_bad_passed=section.max_bad_passed)
        if recipe and recipe.model:
            base, crop, budget = recipe.model, None, Budget()
        if recipe:
            crop, budget = recipe.file.crop or crop, recipe.budget or budget
        model, budget, problem = base, state.budget or budget, None
        for sha256 in reversed(state.successors.get(base.sha256, [])):
            try:
                model = self.store.load(sha256)
                break
            except (InputError, OSError):
                problem = f"model {sha256[:8]} is damaged, so the one before it is in use"
        # Stations that start from one file sort the same produce, unless they say otherwise.
        crop = crop or f"crop-{base.sha256[:8]}"
        rules = self._rules(model, budget, recipe, base)
        if state.fixed_threshold and state.fixed_threshold[0] == model.sha256:
            score = state.fixed_threshold[1]
            rules = {lane: replace(rule, threshold=score) for lane, rule in rules.items()}
        return InForce(state, recipe, crop, base, model, budget, rules, problem).labelled(state)


def _cannot_save(error: OSError) -> str:
    return f"{FILE_NAME} can't be saved: {error.strerror}"
