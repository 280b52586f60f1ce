"""Label pictures: which pixels are item, defect and stem end."""

from os import PathLike
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from cropline_models.errors import InputError

Mask: TypeAlias = NDArray[np.uint8]
BACKGROUND, ITEM, DEFECT, STEM_END = range(4)
NAMES = ("background", "item", "defect", "stem end")


def read_mask(path: str | PathLike[str]) -> Mask:
    """Read a grey or palette PNG of labels. Its numbers count, not the colours that they show."""
    from PIL import Image

    try:
        with Image.open(path) as image:
            planes = np.atleast_3d(np.asarray(image))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} can't be read as a mask: {error}. Save it again as PNG."
        ) from None
    labels = planes[..., 0]
    coloured = planes.shape[2] >= 3 and (planes[..., :3] != labels[..., None]).any()
    if coloured or labels.max() > STEM_END:
        raise InputError(
            f"{path} holds {'colours' if coloured else f'the value {labels.max()}'}. Save it as a "
            f"grey or palette PNG with {', '.join(f'{n} {name}' for n, name in enumerate(NAMES))}."
        )
    return labels.astype(np.uint8)
