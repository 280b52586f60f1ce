"""What became of an item, as far as a report tells items apart."""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self

Fate = Literal["sells", "rejected", "uninspected"]


class Reason(NamedTuple):
    grade: str
    rule: str | None
    cause: str | None
    """The model's defect class, or why the item is uninspected."""

    @property
    def key(self) -> str:
        return digest(self)


class Outcome(NamedTuple):
    fate: Fate
    grade: str
    sells: bool
    """A recipe can sell an uninspected item."""
    rank: int | None
    size: str | None
    rule: str | None
    cause: str | None
    recipe: str | None
    recipe_version: str | None
    astray: bool
    """It did not leave by its grade's outlet."""
    late: bool
    shadow: bool

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Self:
        get = record.get
        verdict, shadow = record["verdict"], bool(get("shadow"))
        grade = get("grade") or verdict
        sells = verdict == "pass" if get("sells") is None else record["sells"]
        fate: Fate
        if "uninspected" in (verdict, grade):
            fate, rule, cause = "uninspected", None, get("reason")
        else:
            fate, rule = "sells" if sells else "rejected", get("rule") or "verdict"
            cause = get("label") if verdict == "reject" else None
        return cls(
            fate,
            grade,
            sells,
            get("rank"),
            get("size"),
            rule,
            cause,
            get("recipe"),
            get("recipe_version"),
            get("outlet") != get("planned_outlet") and not shadow,
            bool(get("late")),
            shadow,
        )

    @property
    def packed(self) -> bool:
        return self.sells and not self.astray

    @property
    def fate_of_grade(self) -> Fate:
        if self.sells:
            return "sells"
        return "uninspected" if self.grade == "uninspected" else "rejected"

    @property
    def reason(self) -> Reason:
        return Reason(self.grade, self.rule, self.cause)


@lru_cache(maxsize=4096)
def digest(values: tuple[object, ...]) -> str:
    """A short key. Names can be longer than PostgreSQL's indexes allow."""
    return hashlib.blake2b(json.dumps(values).encode(), digest_size=10).hexdigest()
