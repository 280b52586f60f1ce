"""Which mask belongs to which picture, and writing masks without losing any other file."""

import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from PIL import Image, PngImagePlugin

from cropline_models.dataset import as_text
from cropline_models.errors import InputError
from cropline_models.files import MASK_MAKER, require_made_by, write_atomically
from cropline_models.measure.pixels import Array
from cropline_models.pictures import list_folders, list_photographs


def mask_names(inputs: Sequence[Path], skipped: Iterable[Path] = ()) -> dict[Path, Path]:
    """Each picture's `<stem>.png`. One found below a folder keeps the folders between."""
    seen = {folder.resolve() for folder in skipped}
    names: dict[Path, Path] = {}
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        found = list(_pictures_below(path, set(seen))) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} holds no pictures. Name pictures, or a folder of them.")
        root = path if path.is_dir() else path.parent
        for picture in found:
            names.setdefault(picture, picture.relative_to(root).with_name(f"{picture.stem}.png"))
    return names


def _pictures_below(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())  # A link may lead back up.
    yield from list_photographs(folder)
    for below in list_folders(folder):
        if below.resolve() not in seen:
            yield from _pictures_below(below, seen)


def require_distinct(targets: Iterable[tuple[Path, Path]]) -> None:
    """Take pairs of a picture and a file of its own. Memory sticks ignore the case of names."""
    owners: dict[str, Path] = {}
    for picture, target in targets:
        owner = owners.setdefault(as_text(target.resolve()).casefold(), picture)
        if not owner.samefile(picture):
            together = owner.parent == picture.parent
            remedy = "Rename one" if together else "Name the folder that holds both, or rename one"
            raise InputError(f"{owner} and {picture} would share {target}. {remedy}.")


def require_replaceable(targets: Sequence[Path], inputs: Iterable[Path]) -> None:
    read = {_identity(path) for path in inputs}
    for target in filter(Path.exists, targets):
        if _identity(target) in read:
            raise InputError(f"a result would replace the input {target}. Choose another -o.")
    require_made_by(MASK_MAKER, targets, "-o")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def write_png(path: Path, picture: Array) -> None:
    """Take uint8, grey or BGR."""
    notes, encoded = PngImagePlugin.PngInfo(), io.BytesIO()
    notes.add_text("Software", MASK_MAKER)
    image = Image.fromarray(picture if picture.ndim == 2 else picture[..., ::-1])
    image.save(encoded, "PNG", pnginfo=notes, compress_level=1, compress_type=zlib.Z_RLE)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, encoded.getvalue())
