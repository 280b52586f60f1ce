"""Checks of a recipe: across its keys, against the machine, and against its model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from cropline_edge.config.recipe import BUILT_IN_GRADES, FRACTIONS, RecipeFile
from cropline_edge.config.recipe_reach import unreachable_rules
from cropline_edge.config.schema import END, Config
from cropline_edge.core.grades import BY_VERDICT, MISSING, NO_RULE, Scheme


def own_problems(recipe: RecipeFile) -> list[str]:
    problems = [*_names_exist(recipe), *_rules_differ(recipe), *_no_percentages(recipe)]
    if recipe.max_good_lost and recipe.max_bad_passed:
        problems.append("it has both max_good_lost and max_bad_passed. Keep one.")
    for name in BUILT_IN_GRADES:
        if name in recipe.grades and recipe.grades[name].sells:
            problems.append(f"grades.{name} can't sell. Write a rule that gives another grade.")
    given = {"pass"} if not recipe.rule else {rule.grade for rule in recipe.rule}
    for name in (name for name in recipe.grades if name not in {*given, *BUILT_IN_GRADES}):
        problems.append(f"no rule gives grades.{name}. Add a [[rule]], or remove the grade.")
    return problems or list(unreachable_rules(Scheme(recipe), None, ()))


def machine_problems(recipe: RecipeFile, config: Config) -> Iterator[str]:
    if config.rig == "sprayer":
        if recipe.rule or recipe.grades or recipe.sizes:
            yield "a sprayer has no grades. Remove [[rule]], [grades] and [sizes]."
        return
    for lane in () if config.station.shadow else config.lanes:
        fitted = [END, *(ejector.outlet for ejector in config.ejectors_on(lane))]
        place = f"lane {lane}" if config.rig == "conveyor" else "the stand"
        for name, grade in recipe.grades.items():
            for outlet in sorted(grade.outlets - set(fitted)):
                yield (
                    f"grades.{name} names the outlet {outlet!r}, but {place} has only "
                    f"{', '.join(fitted)}. Choose one of those, or add an [[ejector]]."
                )
    for key in () if config.measure else list(recipe.figures_by_key())[:1]:
        yield f"{key} needs measurements. Add a [measure] table to the station's config."
    if (recipe.k or 1) > (views := min(map(config.views_on, config.lanes))):
        yield f"k = {recipe.k}, but an item has only {views} views. Lower k."
    yield from _nothing_unsold_is_packed(Scheme(recipe, config.outlets), config)


def model_problems(recipe: RecipeFile, classes: Sequence[str], good: Sequence[str]) -> list[str]:
    problems = [
        problem
        for n, rule in enumerate(recipe.rule, 1)
        for problem in _unknown(
            f"rule[{n}].when.label", rule.when.label, classes, "model's classes"
        )
    ]
    return problems or list(unreachable_rules(Scheme(recipe), classes, good))


def _unknown(
    key: str, names: Iterable[str] | None, known: Sequence[str], what: str
) -> Iterator[str]:
    for name in (name for name in names or () if name not in known):
        yield f"{key} names {name!r}, but the {what} are: {', '.join(known) or 'none'}."


def _names_exist(recipe: RecipeFile) -> Iterator[str]:
    grades = list(dict.fromkeys([*recipe.grades, *BUILT_IN_GRADES]))
    bands = list(recipe.sizes.bands) if recipe.sizes else []
    for n, rule in enumerate(recipe.rule, 1):
        yield from _unknown(f"rule[{n}].grade", [rule.grade], grades, "[grades]")
        yield from _unknown(f"rule[{n}].when.size", rule.when.size, bands, "sizes.bands")
    for name, grade in recipe.grades.items():
        key = f"grades.{name}.outlet_by_size"
        yield from _unknown(key, grade.outlet_by_size, bands, "sizes.bands")


def _no_percentages(recipe: RecipeFile) -> Iterator[str]:
    """A `max` of 2, meant as 2%, would hold for every item. So would one of 1."""
    hint = "runs from 0 to 1, so 5% is 0.05. Correct its limits."
    for n, rule in enumerate(recipe.rule, 1):
        for name, limits in rule.when.limits.items():
            ends = limits.model_dump(exclude_none=True)
            idle = 1 in (limits.max, limits.below) and not (limits.min or limits.above)
            if name in FRACTIONS and (idle or max(ends.values()) > 1):
                yield f"rule[{n}].when.{name} {hint}"
    if (sizes := recipe.sizes) and sizes.by in FRACTIONS and max(sizes.bands.values()) > 1:
        yield f"sizes.bands: {sizes.by} {hint}"


def _rules_differ(recipe: RecipeFile) -> Iterator[str]:
    for name, count in Counter(rule.name for rule in recipe.rule).items():
        if count > 1:
            yield f"{count} rules are named {name!r}. Give each its own name."
        if name in (BY_VERDICT, NO_RULE) or name.startswith(MISSING):
            yield f"a rule can't be named {name!r}, which means something else in records."


def _nothing_unsold_is_packed(scheme: Scheme, config: Config) -> Iterator[str]:
    sold = {o: name for name, grade in scheme.grades.items() if grade.sells for o in grade.outlets}
    for name, grade in scheme.grades.items():
        chosen = name == "uninspected" and (
            name in scheme.recipe.grades or config.outlets.uninspected == config.outlets.passed
        )
        for outlet in () if grade.sells or chosen else sorted(grade.outlets & sold.keys()):
            yield (
                f"grades.{sold[outlet]} sells, but shares the outlet {outlet!r} with {name} items, "
                f"which would be sold with it. Give one of them another outlet in [grades]."
            )
