"""A recipe is a file on the station that names a model and a budget. A command only picks one."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from cropline_cloud_sync.protocol.messages import Budget
from cropline_edge.config.fields import File, Name
from cropline_models.errors import InputError

FOLDER_NAME = "recipes"
MAX_RECIPES = 200


class Recipe(Budget):
    format: Literal[1]
    model: File
    crop: Name | None = None

    @property
    def budget(self) -> Budget:
        return Budget(max_good_lost=self.max_good_lost, max_bad_passed=self.max_bad_passed)


def recipe_names(data_dir: Path) -> list[str]:
    stems = (path.stem for path in (data_dir / FOLDER_NAME).glob("*.toml"))
    return sorted(stem for stem in stems if stem.isprintable())[:MAX_RECIPES]


def read_recipe(data_dir: Path, name: str) -> Recipe:
    folder = data_dir / FOLDER_NAME
    if name not in recipe_names(data_dir):  # So the name is never a path.
        raise InputError(f"there is no recipe {name!r}. Put its file in {folder}.")
    path = folder / f"{name}.toml"
    try:
        return Recipe.model_validate(tomllib.loads(path.read_text("utf-8-sig")), context=folder)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc']))} {first['msg']}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
