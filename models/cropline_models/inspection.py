"""Judging items that are stored as picture files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from cropline_models.calibration import MAX_VIEWS
from cropline_models.errors import InputError
from cropline_models.fusion import Decision, Prediction, fuse
from cropline_models.model import Model
from cropline_models.pictures import list_photographs, map_pictures, read_picture
from cropline_models.progress import Progress, quiet

_BLACK_LEVEL = 16


@dataclass(frozen=True)
class Inspection:
    decision: Decision
    threshold: float
    views: tuple[Prediction | None, ...]
    problems: tuple[str, ...]
    """Why each failed view failed."""

    @property
    def reason(self) -> str | None:
        """Why the item is uninspected."""
        if self.decision.verdict != "uninspected":
            return None
        return "unreadable" if self.problems else "foreign"


@dataclass(frozen=True)
class Inspector:
    """Judges each item at the threshold for its own number of views.

    Settings that are not given are as chosen in training.
    """

    model: Model
    k: int | None = None
    max_good_lost: float | None = None
    max_bad_passed: float | None = None

    def inspect(
        self,
        items: Sequence[Sequence[Path]],
        progress: Progress = quiet,
        after_view: Callable[[Path], None] = lambda _: None,
    ) -> Iterator[Inspection]:
        """Each item is the files of its views. The views are spread over the cores."""

        def attempt(path: Path) -> Prediction | InputError:
            try:
                prediction = self._classify(path)
            except InputError as error:
                return error
            after_view(path)
            return prediction

        results = map_pictures(attempt, list(chain(*items)), "Inspecting", progress)
        for paths in items:
            yield self._fuse(list(islice(results, len(paths))))

    def _fuse(self, results: list[Prediction | InputError]) -> Inspection:
        k = min(self.model.info.k if self.k is None else self.k, len(results))
        threshold = self.model.threshold(
            len(results), k=k, max_good_lost=self.max_good_lost, max_bad_passed=self.max_bad_passed
        )
        views = tuple(None if isinstance(each, InputError) else each for each in results)
        problems = tuple(str(each) for each in results if isinstance(each, InputError))
        return Inspection(fuse(views, threshold, k), threshold, views, problems)

    def _classify(self, path: Path) -> Prediction:
        picture = read_picture(path, self.model.min_side_px)
        if picture.max() <= _BLACK_LEVEL:
            raise InputError(f"{path} is black. Take it again with the light on, or remove it.")
        return self.model.classify(picture)


def find_views(item: Path) -> list[Path]:
    """A file is an item with one view; a folder is an item with a view for each picture."""
    if not item.exists():
        raise InputError(f"{item} does not exist. Name a picture, or a folder of one item's views.")
    views = list_photographs(item) if item.is_dir() else [item]
    if not 1 <= len(views) <= MAX_VIEWS:
        raise InputError(
            f"{item} holds {len(views)} pictures, and a folder is one item with 1 to {MAX_VIEWS} "
            f"views. For many items, name each one: {item}/*"
        )
    return views
