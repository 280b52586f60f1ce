"""Classifiers trained elsewhere. Importing needs the `train` extra."""

from cropline_models.importing.adopt import import_model
from cropline_models.importing.outcome import Imported
from cropline_models.importing.settings import Options

__all__ = ["Imported", "Options", "import_model"]
