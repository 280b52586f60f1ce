"""Stretches of belt or ground, as pairs of odometer readings."""

from collections.abc import Iterable

Span = tuple[float, float]


def without(span: Span, holes: Iterable[Span]) -> list[Span]:
    start_mm, end_mm = span
    left = []
    for hole_start_mm, hole_end_mm in sorted(holes):
        left.append((start_mm, min(hole_start_mm, end_mm)))
        start_mm = max(start_mm, hole_end_mm)
    return [(start, end) for start, end in (*left, (start_mm, end_mm)) if end > start]
