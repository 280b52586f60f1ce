"""Pictures with masks: `DATA/images`, and `DATA/masks` or a COCO file."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from cropline_models.coco import read_coco
from cropline_models.dataset import Item, Purpose, as_text, find_parts
from cropline_models.errors import InputError
from cropline_models.masks import DEFECT, Mask, read_mask
from cropline_models.pictures import Bgr, list_folders, list_pictures, map_pictures, read_picture
from cropline_models.progress import Progress, quiet

SOUND, DEFECTIVE = "good", "defective"
_LAYOUT = (
    "Put the pictures in DATA/images, and either a PNG of the same name for each in DATA/masks, "
    "or one COCO .json file in DATA."
)

Drawers = dict[Path, Callable[[], Mask]]


@dataclass(frozen=True)
class MaskedData:
    items: list[Item]
    """An item is defective if any of its masks shows a defect."""
    drawers: Drawers
    notes: list[str]

    def read(self, path: Path) -> tuple[Bgr, Mask]:
        picture, mask = read_picture(path), self.drawers[path]()
        if picture.shape[:2] != mask.shape:
            sizes = (f"{each.shape[1]}x{each.shape[0]}" for each in (picture, mask))
            raise InputError(
                f"{path} is {next(sizes)} when upright, and its mask is {next(sizes)}. "
                "Draw the mask on the picture as it is shown."
            )
        return picture, mask


def has_masks(folder: Path) -> bool:
    return any(_inside(part, "masks") or _coco_files(part) for part in find_parts(folder, "test"))


def read_masked(
    folder: Path, purpose: Purpose, item_names: Iterable[str] = (), progress: Progress = quiet
) -> MaskedData:
    """`item_names` are the COCO categories that outline the item."""
    items: list[Item] = []
    drawers: Drawers = {}
    notes: list[str] = []
    for part in find_parts(folder, purpose):
        images = _inside(part, "images") or part
        masks, files = _inside(part, "masks"), _coco_files(part)
        if len(files) > 1 or not (masks or files):
            found = f"{len(files)} JSON files" if files else "no masks"
            raise InputError(f"{part} has {found}. {_LAYOUT}")
        listed = list(_list_items(images))
        paths = [path for item in listed for path in item.views]
        if files:
            drawers |= _from_coco(files[0], paths, list(item_names), notes)
        elif masks:
            drawers |= _from_pngs(masks, images, paths)
        kept = (replace(item, views=tuple(filter(drawers.get, item.views))) for item in listed)
        items += [item for item in kept if item.views]
    if not items:
        raise InputError(f"{folder} has no picture with a mask. {_LAYOUT}")

    def label(item: Item) -> Item:
        shown = any([bool(np.any(drawers[path]() == DEFECT)) for path in item.views])  # noqa: C419
        return replace(item, label=DEFECTIVE if shown else SOUND)

    labelled = list(map_pictures(label, items, "Reading masks", progress))
    return MaskedData(labelled, drawers, list(dict.fromkeys(notes)))


def _list_items(images: Path) -> Iterator[Item]:
    yield from (Item(as_text(path.name), SOUND, (path,)) for path in list_pictures(images))
    for folder in list_folders(images):
        if folder.name == "default":  # CVAT's name for a task with no subset.
            yield from _list_items(folder)
        elif folder.name.casefold() != "masks":
            yield Item(as_text(folder.name), SOUND, tuple(list_pictures(folder)))


def _from_pngs(masks: Path, images: Path, paths: list[Path]) -> Drawers:
    def key(path: Path, root: Path) -> str:
        return as_text(path.relative_to(root).with_suffix("")).casefold()

    files = (path for item in _list_items(masks) for path in item.views)
    by_key = {key(path, masks): path for path in files if path.suffix.lower() == ".png"}
    if missing := [path for path in paths if key(path, images) not in by_key]:
        wanted = masks / missing[0].relative_to(images).with_suffix(".png")
        raise InputError(
            f"{len(missing)} pictures have no mask, such as {missing[0]}. Add {wanted}, or remove "
            "the picture."
        )
    return {path: partial(read_mask, by_key[key(path, images)]) for path in paths}


def _from_coco(file: Path, paths: list[Path], item_names: list[str], notes: list[str]) -> Drawers:
    drawings, taken = read_coco(file, item_names)
    by_name: dict[str, list[Path]] = {}
    for path in paths:
        by_name.setdefault(as_text(path.name), []).append(path)
    drawers: Drawers = {}
    for drawing in (each for each in drawings if each.polygons):
        named = by_name.get("".join(drawing.path_parts[-1:]), [])
        if len(named) > 1:
            named = [
                path for path in named if (as_text(path.parent.name),) == drawing.path_parts[-2:-1]
            ]
        if len(named) != 1:
            raise InputError(
                f"{file} names {'/'.join(drawing.path_parts)}, which is not one of the pictures "
                f"beside it. {_LAYOUT}"
            )
        drawers[named[0]] = drawing
    notes.append(taken)
    if bare := [path for path in paths if path not in drawers]:
        notes.append(
            f"Pictures left out for want of a polygon: {len(bare)}, such as {as_text(bare[0])}."
        )
    return drawers


def _inside(folder: Path, name: str) -> Path | None:
    return next((path for path in list_folders(folder) if path.name.casefold() == name), None)


def _coco_files(folder: Path) -> list[Path]:
    """None where there are mask pictures, since a JSON file beside them may be anything."""
    masks = _inside(folder, "masks")
    if masks and any(item.views for item in _list_items(masks)):
        return []
    places = filter(None, [folder, masks, _inside(folder, "annotations")])
    found = (path for place in places for path in sorted(place.glob("*.[jJ][sS][oO][nN]")))
    return [path for path in found if not path.name.startswith(".")]
