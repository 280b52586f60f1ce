"""The deep recipe. It needs the `deep` extra: torch and timm."""

from cropline_models.training.deep.recipe import fit_deep

__all__ = ["fit_deep"]
