"""The keys of a recipe: a model, ordered grade rules, size bands, and each grade's outlet."""

import difflib
import re
from bisect import bisect_right
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from cropline_edge.config.fields import Name, Share, ViewCount
from cropline_edge.config.measuring import SpotContrast, SpotSize
from cropline_models.fusion import Verdict
from cropline_models.measure.names import FIGURES
from cropline_models.toml_file import ClassName, File, Section

FORMAT = 1
MAX_GRADES, MAX_SIZES, MAX_RULES = 30, 32, 100
# Every recipe has these grades. Their outlets are the config's, unless it lists them.
BUILT_IN_GRADES = ("reject", "uninspected")
FRACTIONS = {
    *("score", "surface_seen", "red_share", "green_share", "diseased_share"),
    *("circularity", "aspect_ratio", "convexity", "eccentricity", "irregularity"),
}


def _known(name: str, others: tuple[str, ...] = ()) -> str:
    if name in FIGURES or name in others:
        return name
    near = difflib.get_close_matches(name.lower(), [*others, *FIGURES], n=1)
    remedy = f"Did you mean {near[0]}?" if near else f"Known: {', '.join([*others, *FIGURES])}."
    raise ValueError(f"{name!r} is not a known figure. {remedy}")


def _one_or_more(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _on_one_line(name: str) -> str:
    if not re.fullmatch(r"[^\s\x00-\x1f\x7f][^\x00-\x1f\x7f]*", name):
        raise ValueError("write a name on one line, with no space before it.")
    return name


OneOrMore = BeforeValidator(_one_or_more)
Title = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_on_one_line)]


class Limits(Section):
    min: float | None = None
    above: float | None = None
    max: float | None = None
    below: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_a_table(cls, given: object) -> object:
        if not (given and isinstance(given, dict)):
            raise ValueError("give min, above, max or below, as in { min = 60, below = 70 }.")
        return given

    def hold(self, value: float) -> bool:
        return (
            (self.min is None or value >= self.min)
            and (self.above is None or value > self.above)
            and (self.max is None or value <= self.max)
            and (self.below is None or value < self.below)
        )


class Conditions(Section):
    """All must hold. Any further key is the name of a figure."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Limits] = Field(init=False)

    verdict: Annotated[list[Verdict], OneOrMore] | None = None
    label: Annotated[list[ClassName], OneOrMore] | None = None
    reason: Annotated[list[Literal["double", "foreign"]], OneOrMore] | None = None
    size: Annotated[list[str], OneOrMore] | None = None
    score: Limits | None = None

    @model_validator(mode="before")
    @classmethod
    def _figures_exist(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            _known(key, tuple(cls.model_fields))
        return given

    @property
    def figures(self) -> dict[str, Limits]:
        return self.__pydantic_extra__

    @property
    def limits(self) -> dict[str, Limits]:
        return self.figures | ({"score": self.score} if self.score else {})


class GradeRule(Section):
    name: Title
    grade: str
    when: Conditions = Conditions()


class GradeSection(Section):
    outlet: Name
    sells: bool
    outlet_by_size: dict[str, Name] = Field(default={})

    @property
    def outlets(self) -> set[str]:
        return {self.outlet, *self.outlet_by_size.values()}


class SizesSection(Section):
    by: Annotated[str, AfterValidator(_known)]
    bands: dict[Title, float] = Field(min_length=1, max_length=MAX_SIZES)
    """Each runs from its value up to the next one's."""

    @model_validator(mode="after")
    def _bands_rise(self) -> Self:
        starts = list(self.bands.values())
        if starts != sorted(set(starts)):
            raise ValueError("each band must start above the one before it. Put the least first.")
        return self

    def band_of(self, value: float) -> str | None:
        return [None, *self.bands][bisect_right(list(self.bands.values()), value)]


class ProduceMeasure(Section):
    """The keys of the config's [measure] that change with the produce."""

    model: File | None = None
    shape: Literal["round", "flat"] | None = None
    min_spot_mm: SpotSize | None = None
    spot_contrast: SpotContrast | None = None


class RecipeFile(Section):
    format: Literal[1]
    version: int = Field(1, ge=0, le=65535)
    number: int | None = Field(None, ge=1, le=65534)
    model: File | None = None
    crop: Name | None = None
    k: ViewCount | None = None
    max_good_lost: Share | None = None
    max_bad_passed: Share | None = None
    measure: ProduceMeasure = ProduceMeasure()
    sizes: SizesSection | None = None
    grades: dict[Title, GradeSection] = Field({}, max_length=MAX_GRADES)
    rule: list[GradeRule] = Field([], max_length=MAX_RULES)

    def figures_by_key(self) -> dict[str, str]:
        """Every figure that it uses, by the key that names it."""
        named = {
            f"rule[{n}].when.{figure}": figure
            for n, rule in enumerate(self.rule, 1)
            for figure in rule.when.figures
        }
        return named | ({"sizes.by": self.sizes.by} if self.sizes else {})


PLAIN = RecipeFile.model_validate({"format": FORMAT})
"""What a station follows without a recipe: the verdict is the grade."""
