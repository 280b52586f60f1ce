import io
import struct
import subprocess
import sys
import threading
import zlib
from concurrent.futures import Future

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms

from cropline_models.crop import to_square
from cropline_models.errors import InputError
from cropline_models.pictures import decode_picture, list_pictures, map_pictures, read_picture

pillow_heif.register_heif_opener()
FORMATS = ["JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "JPEG2000", "HEIF", "AVIF"]


@pytest.fixture(scope="module")
def scene(fruit):
    return cv2.GaussianBlur(fruit("rot")[:64], (0, 0), 2)


def encode(bgr, kind, mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(bgr[..., ::-1]).convert(mode).save(file, kind, **options)
    return file.getvalue()


def looks_like(picture, expected):
    return picture.shape == expected.shape and cv2.absdiff(picture, expected).mean() < 4


def display_p3():
    """sRGB's profile with the primaries of Display P3."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, xyz in [
        (b"rXYZ", (0.5151, 0.2412, -0.0011)),
        (b"gXYZ", (0.2920, 0.6922, 0.0419)),
        (b"bXYZ", (0.1571, 0.0666, 0.7841)),
    ]:
        (at,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, at + 8, *(round(value * 2**16) for value in xyz))
    return bytes(profile)


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_is_read_and_named_when_cut_short(tmp_path, scene, kind):
    path, whole = tmp_path / "pêche 1.JPG", encode(scene, kind)
    path.write_bytes(whole)
    assert looks_like(read_picture(path), scene)
    for share in (0, 0.02, 0.3, 0.6, 0.9):
        path.write_bytes(whole[: int(len(whole) * share)])
        with pytest.raises(InputError, match=r"pêche 1\.JPG is empty, cut short"):
            read_picture(path)


def test_a_jpeg_closed_too_soon_is_told_from_a_grey_backdrop(scene):
    whole = encode(scene, "JPEG", quality=95)
    for ending in (b"\xff\xd9", bytes(len(whole))):
        with pytest.raises(InputError, match="cut short"):
            decode_picture(whole[: len(whole) * 2 // 3] + ending)
    assert looks_like(decode_picture(whole + bytes(1000)), scene)
    framed = np.pad(scene, [(32, 32), (32, 32), (0, 0)], constant_values=128)
    for progressive in (False, True):
        assert looks_like(decode_picture(encode(framed, "JPEG", progressive=progressive)), framed)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
def test_a_picture_taken_sideways_is_upright(scene, kind):
    exif = Image.Exif()
    exif[274] = 6
    assert looks_like(decode_picture(encode(np.rot90(scene), kind, exif=exif.tobytes())), scene)


@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "CMYK"), ("TIFF", "CMYK"), ("PNG", "RGBA")])
def test_other_colour_modes(scene, kind, mode):
    assert looks_like(decode_picture(encode(scene, kind, mode)), scene)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "HEIF"])
def test_a_phones_colour_profile_is_applied(kind):
    in_p3 = np.full((64, 64, 3), (60, 80, 200), np.uint8)
    seen = decode_picture(encode(in_p3, kind, icc_profile=display_p3()))
    assert np.abs(seen.astype(int) - (51, 70, 216)).max() <= 3
    assert looks_like(decode_picture(encode(in_p3, kind, icc_profile=b"damaged")), in_p3)


def test_what_is_transparent_is_white():
    bgra = np.array([[[0, 0, 200, 255], [0, 0, 200, 0], [0, 0, 0, 128]]], np.uint8)
    seen = decode_picture(cv2.imencode(".png", bgra)[1].tobytes())
    assert seen.tolist() == [[[0, 0, 200], [255, 255, 255], [127, 127, 127]]]
    for kind in ("PNG", "GIF"):
        palette = encode(np.zeros((4, 4, 3), np.uint8), kind, "P", transparency=0)
        assert decode_picture(palette).min() == 255


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("white", [1023, 4095, 65535])
def test_16_bit_files_are_scaled_by_the_bits_that_they_use(tmp_path, scene, save, suffix, white):
    deep = (scene * (white / 255)).round().astype(np.uint16)
    assert np.array_equal(read_picture(save(tmp_path / f"colour{suffix}", deep)), scene)
    grey = read_picture(save(tmp_path / f"grey{suffix}", deep[..., 2]))
    assert np.array_equal(grey, scene[..., [2, 2, 2]])


def test_a_dark_picture_widened_to_16_bits_stays_dark(tmp_path, scene, save):
    dark = scene // 20
    assert np.array_equal(read_picture(save(tmp_path / "a.png", dark * np.uint16(257))), dark)


@pytest.mark.parametrize("side_px", [9000, 10_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(scene, side_px):
    jpeg, png = bytearray(encode(scene, "JPEG")), bytearray(encode(scene, "PNG"))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side_px, side_px)
    struct.pack_into(">II", png, 16, side_px, side_px)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    for encoded in (jpeg, png):
        with pytest.raises(InputError, match="80 megapixels"):
            decode_picture(bytes(encoded))


def test_a_large_jpeg_is_reduced_no_further_than_asked(scene):
    large = encode(cv2.resize(scene, (1200, 800)), "JPEG")
    rows = [len(decode_picture(large, side_px)) for side_px in (None, 2000, 400, 192, 16)]
    assert rows == [800, 800, 400, 200, 100]


def test_a_plain_jpeg_needs_no_pillow(tmp_path, scene, save):
    code = (
        "import sys; from cropline_models.pictures import read_picture; "
        "read_picture(sys.argv[1]); print('PIL' in sys.modules)"
    )
    command = [sys.executable, "-c", code, save(tmp_path / "a.jpg", scene)]
    assert subprocess.check_output(command, text=True) == "False\n"


def test_real_files_look_as_they_should(real_data):
    formats = real_data / "formats"
    seen = {p.name: read_picture(p) for part in formats.iterdir() for p in list_pictures(part)}
    assert all(p.dtype == np.uint8 and p.shape[2] == 3 and p.std() > 5 for p in seen.values())
    for number in range(2, 9):
        assert cv2.absdiff(seen["Landscape_1.jpg"], seen[f"Landscape_{number}.jpg"]).mean() < 8
    for name in ("hopper.bmp", "hopper.tif", "hopper_lzw.tif", "hopper.webp"):
        assert cv2.absdiff(seen["hopper.jpg"], seen[name]).mean() < 8
    for name in [name for name in seen if name.startswith("basi")]:
        assert np.array_equal(seen[name], seen[name.replace("basi", "basn")])
    assert seen["transparent.webp"][0, 0].tolist() == [255, 255, 255]


def test_a_large_photograph_does_not_alias():
    stripes = np.zeros((1501, 2999, 3), np.uint8)
    stripes[:, ::2] = 200
    assert np.unique(to_square(stripes, 192)).tolist() == [100]


def test_an_interruption_drops_the_pictures_that_wait(monkeypatch):
    dropped, begun, cancel = threading.Event(), [], Future.cancel
    monkeypatch.setattr(Future, "cancel", lambda future: (cancel(future), dropped.set()))

    def work(number):
        if not number:
            raise KeyboardInterrupt
        begun.append(number)
        dropped.wait(0.2)

    with pytest.raises(KeyboardInterrupt):
        list(map_pictures(work, range(60), "Working"))
    assert dropped.is_set() and len(begun) < 59
