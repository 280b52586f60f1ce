"""JPEG through OpenCV, which is the quickest. Pillow is loaded only for what OpenCV lacks."""

import re
import struct
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.decoding.refusals import too_large, unreadable
from cropline_models.limits import MAX_PIXELS

SIGNATURE = b"\xff\xd8\xff"
_END = b"\xff\xd9"
_UNWRITTEN = bytes(256)  # A copy that broke off may have its full length, in zeros.
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SCAN_MARKER = 0xDA
# Like libjpeg, pass over padding and the markers that have no length.
_SEGMENT = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_MAX_SEGMENTS = 10_000  # A phone's photograph has some tens.
_PROFILE_MARKER = 0xE2
_PROFILE_TAG = b"ICC_PROFILE\0"
_FILL = [128, 128, 128]
_FLAG_BY_REDUCTION = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
}


class Header(NamedTuple):
    rows: int
    columns: int
    channels: int
    profile: bytes
    scan_at: int


def decode(encoded: bytes, min_side_px: int | None) -> NDArray[np.uint8]:
    header = read_header(encoded)
    if header.rows * header.columns > MAX_PIXELS:
        raise too_large()
    if encoded.endswith(_UNWRITTEN) and encoded.rfind(_END, header.scan_at) < 0:
        raise unreadable()
    if header.channels == 4 or (header.channels == 1 and header.profile):
        from cropline_models.decoding import other_formats

        return other_formats.decode(encoded)

    spare = min(header.rows, header.columns) // min_side_px if min_side_px else 1
    flag = next((f for by, f in _FLAG_BY_REDUCTION.items() if by <= spare), cv2.IMREAD_COLOR)
    # Unlike imread, imdecode refuses a file that just stops.
    bgr = cast(NDArray[np.uint8] | None, cv2.imdecode(np.frombuffer(encoded, np.uint8), flag))
    if bgr is None or (_has_filled_corner(bgr) and _ends_early(encoded, header.scan_at)):
        raise unreadable()
    if header.profile:
        from cropline_models.decoding.profiles import bgr_to_srgb

        return bgr_to_srgb(bgr, header.profile)
    return bgr


def read_header(encoded: bytes) -> Header:
    at, frame, profile = 2, None, []
    for _ in range(_MAX_SEGMENTS):
        if not (found := _SEGMENT.search(encoded, at)):
            break
        at, marker = found.start(), found[0][1]
        if marker == _SCAN_MARKER and frame:
            rows, columns, channels = frame
            return Header(rows, columns, channels, b"".join(profile), at)
        end = at + 2 + int.from_bytes(encoded[at + 2 : at + 4])
        if marker in _FRAME_MARKERS and not frame:
            frame = struct.unpack(">HHB", encoded[at + 5 : at + 10].ljust(5, b"\0"))
        elif marker == _PROFILE_MARKER and encoded.startswith(_PROFILE_TAG, at + 4):
            profile.append(encoded[at + 6 + len(_PROFILE_TAG) : end])
        at = end
    raise unreadable()


def _has_filled_corner(bgr: NDArray[np.uint8]) -> bool:
    """Any corner may have been the last one, before the picture was turned upright."""
    corners = bgr[:: len(bgr) - 1 or 1, :: bgr.shape[1] - 1 or 1]
    return _FILL in corners.reshape(-1, 3).tolist()


def _ends_early(encoded: bytes, scan_at: int) -> bool:
    """Tell a grey backdrop from the grey that fills a file closed too soon: only the latter
    changes when more data follows."""
    from cropline_models.decoding import other_formats

    end = encoded.find(_END, scan_at)
    longer = encoded[:end] + bytes(range(255)) + encoded[end:]
    return not np.array_equal(other_formats.decode(encoded), other_formats.decode(longer))
