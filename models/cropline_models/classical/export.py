"""Features as a table for a spreadsheet."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from cropline_models.classical.survey import choose_preparation, columns, survey
from cropline_models.dataset import Item, as_text, is_used, read_dataset, read_test_part
from cropline_models.pictures import list_folders, list_photographs
from cropline_models.progress import Progress
from cropline_models.spreadsheet import to_csv

_FIRST_COLUMNS = ("picture", "class", "item", "mask")
MARK = to_csv([_FIRST_COLUMNS]).rstrip()


def export_features(
    paths: Sequence[Path],
    features: Sequence[str],
    mask: str,
    clean: Iterable[str],
    progress: Progress,
) -> str:
    views = [(path, item) for item in find_pictures(paths) for path in item.views]
    pictures = [path for path, _ in views]
    preparation = choose_preparation(pictures, mask, clean)
    table = survey(pictures, features, preparation, progress).table(features)
    rows = (
        [as_text(path), item.label, item.name, preparation.mask, *(float(f"{x:.6g}") for x in row)]
        for (path, item), row in zip(views, map(np.ndarray.tolist, table), strict=True)
    )
    return to_csv(chain([[*_FIRST_COLUMNS, *columns(features)]], rows))


def find_pictures(paths: Iterable[Path]) -> list[Item]:
    """Pictures, folders of them and labelled folders. Only the last have classes."""
    items = []
    for path in paths:
        loose = list_photographs(path) if path.is_dir() else [path]
        items += [Item(as_text(each.name), "", (each,)) for each in loose]
        folders = list_folders(path) if path.is_dir() else []
        if not loose or any(map(is_used, folders)):
            items += read_dataset(path) + read_test_part(path)
    return items
