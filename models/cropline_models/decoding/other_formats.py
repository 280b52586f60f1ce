"""Everything but ordinary JPEG, through Pillow."""

import io
import warnings
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from cropline_models.decoding.profiles import to_bgr, to_srgb
from cropline_models.decoding.refusals import too_large, unreadable
from cropline_models.errors import InputError
from cropline_models.limits import MAX_PIXELS

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000")
_SENSOR_WHITES = (2**10 - 1, 2**12 - 1)


def decode(encoded: bytes) -> NDArray[np.uint8]:
    image = load(encoded)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_to_8_bits(np.asarray(image)))
    profile, alpha = image.info.get("icc_profile"), None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("L", "LA") else "RGBA")
        image, alpha = image.convert(image.mode[:-1]), image.getchannel("A")
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    rgb = to_srgb(image, profile)
    if alpha:
        rgb = Image.composite(rgb, Image.new("RGB", rgb.size, "white"), alpha)
    bgr = to_bgr(rgb)
    if bgr.max() <= _SENSOR_WHITES[-1] >> 8:
        # Pillow keeps only the upper byte of 16-bit colour, which a sensor may leave empty.
        deep = cv2.imdecode(
            np.frombuffer(encoded, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
        )
        if deep is not None and deep.dtype == np.uint16:
            return _to_8_bits(deep)
    return bgr


def load(encoded: bytes, *, upright: bool = True) -> Image.Image:
    """The first or primary picture."""
    formats: tuple[str, ...] = _FORMATS
    if encoded[4:8] == b"ftyp":
        import pillow_heif

        pillow_heif.register_heif_opener()
        formats = ("AVIF", "HEIF")
    # Pillow warns of damaged tags and of size. Such a file is either read or refused by name.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    try:
        image = Image.open(io.BytesIO(encoded), formats=formats)
        if image.width * image.height > MAX_PIXELS:
            raise too_large()
        image.load()
        if upright:
            ImageOps.exif_transpose(image, in_place=True)
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise too_large() from None
    except Exception:  # Each of Pillow's decoders has errors of its own.
        raise unreadable() from None
    return image


def _to_8_bits(levels: NDArray[Any]) -> NDArray[np.uint8]:
    """Cameras store 10 or 12 bits in 16 without saying so. Scaled as 16, those would be black."""
    levels = np.nan_to_num(levels)
    if levels.dtype.kind == "f":
        whites = [1, 255, *_SENSOR_WHITES]
    else:  # Multiples of 257 were 8 bits once, so such a picture is truly dark.
        whites = [*_SENSOR_WHITES] if (levels % 257).any() else []
    top = levels.max()
    white = next((white for white in whites if top <= white), 2**16 - 1)
    return np.asarray((levels.clip(0, white) * np.float32(255 / white)).round(), np.uint8)
