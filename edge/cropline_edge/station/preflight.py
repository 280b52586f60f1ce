"""Checks of the files and devices that a config names. None of them moves anything."""

from contextlib import closing
from pathlib import Path

import cropline_models
from cropline_edge.config.schema import Config
from cropline_edge.fleet.recipes import Recipe, read_recipe, recipe_paths
from cropline_edge.station.any_green import AnyGreen
from cropline_edge.station.devices import recorded_pictures
from cropline_edge.station.lane_picture import region_of
from cropline_edge.station.rules import rules_by_lane
from cropline_hardware.errors import DeviceError
from cropline_models.errors import InputError
from cropline_models.model import Model
from cropline_models.pictures import read_picture


def load_station_model(config: Config) -> Model:
    if not config.uses_model:
        return AnyGreen()
    if not (path := config.model.path).exists():
        raise InputError(
            f"model.path: {path} does not exist. Train one with `cropline train DATA -o {path}`. "
            "It is needed even if a recipe names its own model."
        )
    return _trained_by_user(cropline_models.load(path), path)


def _trained_by_user(model: Model, path: Path) -> Model:
    if model.info.demo:
        raise InputError(
            f"{path} is the demo's model, which knows only rendered fruit. "
            "Train one on your own pictures with `cropline train`."
        )
    return model


def check_recipe(config: Config, path: Path) -> Recipe:
    """Try it as the station would, with the models that are on this machine."""
    recipe = read_recipe(path, config)
    if recipe.file.model and not config.uses_model:
        raise InputError(f"{path}: green-on-brown uses no model. Remove the key model.")
    if recipe.missing_files():
        return recipe
    recipe = recipe.with_model()
    if recipe.model and recipe.file.model:
        rules_by_lane(config, _trained_by_user(recipe.model, recipe.file.model), recipe)
    elif config.uses_model and config.model.path.exists():
        rules_by_lane(config, load_station_model(config), recipe)
    return recipe


def check_recipes(config: Config) -> list[Recipe]:
    recipes = [check_recipe(config, path) for path in recipe_paths(config.station.recipes_dir)]
    for recipe in recipes:
        recipe.require_own_number()
    return recipes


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
    paths["measure.model"] = config.measure and config.measure.model
    for n, camera in enumerate(config.camera, 1):
        paths |= {
            f"camera[{n}].source": camera.source,
            f"camera[{n}].background": camera.background,
        }
    absent = {
        key: path for key, path in paths.items() if isinstance(path, Path) and not path.exists()
    }
    return [f"{key}: {path} does not exist" for key, path in absent.items()]
