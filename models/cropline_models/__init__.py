"""Pictures, ONNX inference, fusion and training.

Exports load on first use, so importing the package loads neither numpy nor onnxruntime.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cropline_models.fusion import Prediction
    from cropline_models.loading import load
    from cropline_models.model import Model
    from cropline_models.vegetation import find_vegetation

__all__ = ["Model", "Prediction", "find_vegetation", "load"]

_MODULE_BY_EXPORT = {
    "Model": "model",
    "Prediction": "fusion",
    "load": "loading",
    "find_vegetation": "vegetation",
}

if not TYPE_CHECKING:  # Hidden from mypy, which would otherwise accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _MODULE_BY_EXPORT:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_BY_EXPORT[name]}"), name)
