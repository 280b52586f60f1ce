"""Saving pictures with their defects drawn, for `inspect --annotate`."""

import io
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from PIL import Image

from cropline_models.annotate import draw, draw_mask
from cropline_models.errors import InputError
from cropline_models.files import DRAWING_MAKER, require_made_by, write_atomically
from cropline_models.model import Model
from cropline_models.pictures import read_picture


def annotator(
    model: Model, views_by_item: Sequence[tuple[Path, list[Path]]], folder: Path
) -> Callable[[Path], None]:
    """A function that saves any of these views in `folder`, with its defects drawn."""
    names = _choose_names(model, views_by_item, folder)
    return lambda view: _save(model, view, names[view])


def _choose_names(
    model: Model, views_by_item: Sequence[tuple[Path, list[Path]]], folder: Path
) -> dict[Path, Path]:
    """A file in `folder` for each view. Pictures that share a name get a number."""
    if model.info.method in ("imported", "classical"):
        raise InputError(
            f"{model.info.method} models can't tell where a defect is. Leave out --annotate."
        )
    sources = {p.resolve() for _, views in views_by_item for v in views for p in (v.parent, v)}
    names: dict[Path, Path] = {}
    taken = set()
    for item, views in views_by_item:
        inside = folder / item.resolve().name if item.is_dir() else folder
        for view in (view for view in views if view not in names):
            options = (inside / f"{view.stem}{f'-{n}' * (n > 1)}.jpg" for n in count(1))
            names[view] = next(path for path in options if str(path).casefold() not in taken)
            taken.add(str(names[view]).casefold())
            if {inside.resolve(), names[view].resolve()} & sources:
                raise InputError(
                    f"{inside} holds pictures to inspect. Give --annotate another folder."
                )
    require_made_by(DRAWING_MAKER, names.values(), "--annotate")
    return names


def _save(model: Model, view: Path, target: Path) -> None:
    picture = read_picture(view)
    if model.info.method == "masks":
        picture = draw_mask(picture, model.segment(picture))
    elif (defect_map := model.defect_map(picture)) is not None:
        picture = draw(picture, defect_map)
    encoded = io.BytesIO()
    image = Image.frombytes("RGB", picture.shape[1::-1], picture.data, "raw", "BGR")
    image.save(encoded, "JPEG", quality=95, comment=DRAWING_MAKER)
    target.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(target, encoded.getvalue())
