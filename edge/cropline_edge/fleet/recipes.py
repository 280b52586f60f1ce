"""Recipes are files on the station. An order only picks one, by its name or number."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cropline_models
from cropline_cloud_sync.protocol.messages import Budget
from cropline_edge.config.recipe import FORMAT, RecipeFile
from cropline_edge.config.recipe_checks import machine_problems, model_problems, own_problems
from cropline_edge.config.schema import Config
from cropline_models.errors import InputError
from cropline_models.model import Model
from cropline_models.toml_file import read_toml, refusal, require_format, validated

MAX_RECIPES = 200


class NoSuchRecipe(InputError):
    pass


class Recipe(NamedTuple):
    path: Path
    file: RecipeFile
    version: str
    """With some of the file's hash, since people forget to count up."""
    model: Model | None = None

    @property
    def budget(self) -> Budget | None:
        given = self.file.model_dump(include=set(Budget.model_fields), exclude_none=True)
        return Budget(**given) if given else None

    def missing_files(self) -> list[str]:
        paths = {"model": self.file.model, "measure.model": self.file.measure.model}
        absent = {key: path for key, path in paths.items() if path and not path.exists()}
        return [f"{self.path}: {key}: {path} does not exist" for key, path in absent.items()]

    def require_classes_of(self, model: Model) -> None:
        if problems := model_problems(self.file, model.info.classes, model.info.good):
            raise refusal(self.path, problems)

    def require_own_number(self) -> None:
        if self.file.number:
            name_of_number(self.path.parent, self.file.number)

    def with_model(self) -> "Recipe":
        path = self.file.model
        try:
            return self._replace(model=cropline_models.load(path) if path else None)
        except InputError as error:
            raise refusal(self.path, [f"model: {error}"]) from None


def recipe_names(folder: Path) -> list[str]:
    stems = (path.stem for path in folder.glob("[!.]*.toml"))
    return sorted(stem for stem in stems if stem.isprintable())


def _within_limit(folder: Path) -> list[str]:
    if len(names := recipe_names(folder)) > MAX_RECIPES:
        raise InputError(
            f"{folder} has {len(names)} recipes, and the limit is {MAX_RECIPES}. Move some away."
        )
    return names


def recipe_paths(folder: Path) -> list[Path]:
    return [folder / f"{name}.toml" for name in _within_limit(folder)]


def recipe_path(folder: Path, name: str) -> Path:
    if name not in (names := _within_limit(folder)):  # So the name is never a path.
        remedy = (
            f"It has: {', '.join(names)}." if names else "`cropline recipe examples` writes some."
        )
        raise NoSuchRecipe(f"there is no recipe {name!r} in {folder}. {remedy}")
    return folder / f"{name}.toml"


def recipe_file(config: Config, name_or_path: str) -> Path:
    """For the command line, whose user may name any file."""
    if name_or_path.endswith(".toml"):
        return Path(name_or_path).absolute()
    return recipe_path(config.station.recipes_dir, name_or_path)


def read_recipe(path: Path, config: Config | None = None) -> Recipe:
    """Check all that can be without loading the model."""
    table = read_toml(path)
    require_format(table, path, FORMAT)
    file = validated(RecipeFile, table, path, "`cropline recipe examples`")
    if problems := own_problems(file) or (config and list(machine_problems(file, config))):
        raise refusal(path, problems)
    return Recipe(path, file, f"{file.version}+{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}")


def find_recipe(config: Config, name: str) -> Recipe:
    return read_recipe(recipe_path(config.station.recipes_dir, name), config).with_model()


def name_of_number(folder: Path, number: int) -> str:
    names = [name for name, its_number in _numbers(folder) if its_number == number]
    if not names:
        raise NoSuchRecipe(f"no recipe in {folder} says number = {number}.")
    if len(names) > 1:
        raise InputError(
            f"{folder}: {' and '.join(names)} have the same number, {number}. Give each its own."
        )
    return names[0]


def _numbers(folder: Path) -> Iterator[tuple[str, object]]:
    for name in _within_limit(folder):
        try:
            yield name, read_toml(folder / f"{name}.toml").get("number")
        except (InputError, OSError):
            continue  # One broken file must not cost the PLC all the others.
