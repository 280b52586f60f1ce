"""From what is known of an item to its grade and outlet, by a recipe's rules."""

from collections.abc import Mapping
from typing import NamedTuple

from cropline_edge.config.recipe import PLAIN, GradeRule, GradeSection, RecipeFile
from cropline_edge.config.schema import OutletsSection

BY_VERDICT, NO_RULE, MISSING = "verdict", "no-rule", "missing:"


class Facts(NamedTuple):
    verdict: str
    label: str | None
    score: float | None
    reason: str | None
    whole: bool
    """No view is missing or foreign. One bad view rejects an item, but only all can sell it."""
    figures: Mapping[str, float]


class Grade(NamedTuple):
    name: str
    sells: bool
    size: str | None
    rule: str
    outlet: str
    rank: int | None
    """The grade's place in the recipe, from 0."""


class Scheme:
    def __init__(self, recipe: RecipeFile = PLAIN, outlets: OutletsSection | None = None) -> None:
        self.recipe = recipe
        by_verdict = (outlets or OutletsSection.model_validate({})).by_verdict()
        built_in = {
            verdict: GradeSection(outlet=outlet, sells=verdict == "pass")
            for verdict, outlet in by_verdict.items()
            if verdict != "pass" or not recipe.rule
        }
        self.grades = recipe.grades | built_in | recipe.grades  # In the file's order.

    def verdicts_of(self, rule: GradeRule) -> list[str]:
        """Unless a rule says so, it sells nothing rejected and takes nothing uninspected."""
        if rule.when.verdict is not None:
            return list(rule.when.verdict)
        if rule.when.reason is not None:
            return ["uninspected"]
        return ["pass"] if self.grades[rule.grade].sells else ["pass", "reject"]

    @property
    def first_reject_decides(self) -> bool:
        """Further views can't change the grade of a rejected item."""
        first = next((r for r in self.recipe.rule if "reject" in self.verdicts_of(r)), None)
        if first is None:
            return not self.grades["reject"].outlet_by_size
        grade = self.grades[first.grade]
        conditions = first.when.model_fields_set - {"verdict"}
        return not (conditions or first.when.figures or grade.sells or grade.outlet_by_size)

    def grade(self, facts: Facts) -> Grade:
        """The first rule that holds decides. A missing figure never lets an item slip past one."""
        sizes = self.recipe.sizes
        size = (
            sizes.band_of(facts.figures[sizes.by]) if sizes and sizes.by in facts.figures else None
        )
        name, rule = self._choose(facts, size)
        grade = self.grades[name]
        outlet = grade.outlet_by_size.get(size or "", grade.outlet)
        rank = list(self.grades).index(name) if self.recipe.rule else None
        return Grade(name, grade.sells, size, rule, outlet, rank)

    def _choose(self, facts: Facts, size: str | None) -> tuple[str, str]:
        missing = None
        for rule in self.recipe.rule:
            if not self._may_hold(rule, facts, size):
                continue
            sells = self.grades[rule.grade].sells
            if facts.verdict == "reject" and sells and (missing or not facts.whole):
                continue
            lacking = self._lacking(rule, sells and facts.verdict != "uninspected", facts)
            if not lacking:
                return rule.grade, rule.name
            missing = missing or MISSING + lacking
            if facts.verdict == "pass":  # A rejected item is rejected, whatever it measures.
                return "uninspected", missing
        if facts.verdict == "pass" and self.recipe.rule:
            return "reject", NO_RULE
        sizes = self.recipe.sizes
        if facts.verdict == "pass" and sizes and sizes.by not in facts.figures:
            return "uninspected", MISSING + sizes.by
        return facts.verdict, missing or BY_VERDICT

    def _may_hold(self, rule: GradeRule, facts: Facts, size: str | None) -> bool:
        """Tell whether nothing that is known speaks against the rule."""
        when, figures, sizes = rule.when, facts.figures, self.recipe.sizes
        return (
            facts.verdict in self.verdicts_of(rule)
            and (when.label is None or facts.label in when.label)
            and (when.reason is None or facts.reason in when.reason)
            and (when.score is None or (facts.score is not None and when.score.hold(facts.score)))
            and (when.size is None or not (sizes and sizes.by in figures) or size in when.size)
            and all(
                limits.hold(figures[name])
                for name, limits in when.figures.items()
                if name in figures
            )
        )

    def _lacking(self, rule: GradeRule, sold_by_size: bool, facts: Facts) -> str | None:
        sizes, needed = self.recipe.sizes, list(rule.when.figures)
        if sizes and (sold_by_size or rule.when.size is not None):
            needed.append(sizes.by)
        return next((name for name in needed if name not in facts.figures), None)
