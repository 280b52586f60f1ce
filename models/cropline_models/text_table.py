"""Tables for the terminal."""

from collections.abc import Sequence


def aligned(lines: Sequence[Sequence[str]], names: int = 2) -> str:
    """The first `names` columns are set to the left, and the figures after them to the right."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    specs = [f"{'<' if place < names else '>'}{width}" for place, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, line, specs)) for line in lines)
