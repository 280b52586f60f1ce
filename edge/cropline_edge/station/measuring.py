"""Gives a station its measurer."""

from cropline_edge.config.schema import Config
from cropline_edge.core.item import Measurer
from cropline_models.model import Model


def measurer_for(config: Config, model: Model) -> Measurer | None:
    return None
