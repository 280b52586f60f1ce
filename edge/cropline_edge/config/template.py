"""The commented configs that `init` writes."""

from importlib import resources


def template(rig: str) -> str:
    return resources.files("cropline_edge.config").joinpath(f"{rig}.toml").read_text("utf-8")


def example_recipes() -> dict[str, str]:
    """By file name."""
    found = resources.files("cropline_edge.config").joinpath("recipes").iterdir()
    return dict(sorted((file.name, file.read_text("utf-8")) for file in found))
