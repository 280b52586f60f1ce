"""The commented configs and recipes that cropline writes."""

from importlib import resources
from string import Template


def template(rig: str) -> str:
    return resources.files("cropline_edge.config").joinpath(f"{rig}.toml").read_text("utf-8")


def example_recipes(passed: str, reject: str) -> dict[str, str]:
    """By file name, for a station with these outlets."""
    found = resources.files("cropline_edge.config").joinpath("recipes").iterdir()
    texts = sorted((file.name, Template(file.read_text("utf-8"))) for file in found)
    return {name: text.substitute(passed=passed, reject=reject) for name, text in texts}
