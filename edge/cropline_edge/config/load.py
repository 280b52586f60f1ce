"""Reads a config file, or says what is wrong with it."""

from pathlib import Path
from typing import Any

from cropline_edge.config.checks import pins_used_once, problems_in
from cropline_edge.config.conveyor import ConveyorConfig
from cropline_edge.config.schema import FORMAT, Config
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.config.stand import StandConfig
from cropline_models.errors import InputError
from cropline_models.toml_file import read_toml, refusal, require_format, validated

CONFIG_BY_RIG: dict[str, type[Config]] = {
    "conveyor": ConveyorConfig,
    "stand": StandConfig,
    "sprayer": SprayerConfig,
}


def load_config(path: Path, *, shadow: bool = False) -> Config:
    """Return a config that passed every check. Its relative paths start at the file's folder."""
    table = read_toml(path)
    if shadow and isinstance(table.get("station"), dict):
        table["station"]["shadow"] = True
    return parse_config(table, path)


def data_dir_of(path: Path) -> Path:
    """Skip the checks across keys, so that a half-changed machine's records can be read."""
    return _validate(read_toml(path), path).station.data_dir


def load_draft(path: Path) -> Config:
    """Return a config that is safe to claim pins with, although its distances may be guesses."""
    return parse_draft(read_toml(path), path)


def parse_draft(table: dict[str, Any], path: Path) -> Config:
    config = _validate(table, path)
    if problems := list(pins_used_once(config)):
        raise refusal(path, problems)
    return config


def parse_config(table: dict[str, Any], path: Path) -> Config:
    config = _validate(table, path)
    if problems := problems_in(config):
        raise refusal(path, problems)
    return config


def _validate(table: dict[str, Any], path: Path) -> Config:
    require_format(table, path, FORMAT)
    rig = CONFIG_BY_RIG.get(str(table.get("rig")))
    if rig is None:
        choices = " or ".join(f'rig = "{name}"' for name in CONFIG_BY_RIG)
        raise InputError(f"{path} must say {choices}. `cropline init` writes an example.")
    return validated(rig, table, path, "`cropline init`")
