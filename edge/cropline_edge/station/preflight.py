"""Checks of the files and devices that a config names. None of them moves anything."""

from contextlib import closing
from pathlib import Path

import cropline_models
from cropline_edge.config.schema import Config
from cropline_edge.station.any_green import AnyGreen
from cropline_edge.station.devices import recorded_pictures
from cropline_edge.station.lane_picture import region_of
from cropline_hardware.errors import DeviceError
from cropline_models.errors import InputError
from cropline_models.model import Model
from cropline_models.pictures import read_picture


def load_station_model(config: Config) -> Model:
    if not config.uses_model:
        return AnyGreen()
    model = cropline_models.load(config.model.path)
    if model.info.demo:
        raise InputError(
            f"{config.model.path} is the demo's model, which knows only rendered fruit. "
            "Train one on your own pictures with `cropline train`."
        )
    return model


def check_files(config: Config) -> None:
    """Read the first frame of each recording, and each background."""
    for camera in config.camera:
        try:
            size_px = camera.size_px
            if camera.recorded:
                with closing(recorded_pictures(camera)) as pictures:
                    _, first = next(pictures)
                region_of(first, camera)
                size_px = first.shape[1], first.shape[0]
            if (
                camera.background
                and camera.background.exists()
                and read_picture(camera.background).shape[1::-1] != size_px
            ):
                raise DeviceError(
                    f"{camera.background} is not {size_px[0]}x{size_px[1]}, like the frames. "
                    "Take the background with the same camera."
                )
        except DeviceError as error:
            raise DeviceError(f"camera {camera.name!r}: {error}") from None


def missing_for_run(config: Config) -> list[str]:
    """A config may be checked away from its machine, so these are no errors yet."""
    paths: dict[str, object] = {"model.path": config.uses_model and config.model.path}
    for n, camera in enumerate(config.camera, 1):
        paths |= {
            f"camera[{n}].source": camera.source,
            f"camera[{n}].background": camera.background,
        }
    absent = {
        key: path for key, path in paths.items() if isinstance(path, Path) and not path.exists()
    }
    return [f"{key}: {path} does not exist" for key, path in absent.items()]
