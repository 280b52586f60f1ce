"""Hand-made features and classical classifiers.

A station needs only `extractor`, which uses OpenCV and numpy. The rest needs the `classical` extra.
"""

from cropline_models.classical.extraction import extractor

__all__ = ["extractor"]
