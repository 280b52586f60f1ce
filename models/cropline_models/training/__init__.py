"""Training. It needs the `train` extra, and no torch."""

from cropline_models.training.recipe import train

__all__ = ["train"]
