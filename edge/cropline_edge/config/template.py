"""The commented configs that `init` writes."""

from importlib import resources


def template(rig: str) -> str:
    return resources.files("cropline_edge.config").joinpath(f"{rig}.toml").read_text("utf-8")
