"""Several lines in one SVG chart."""

from collections.abc import Callable, Mapping, Sequence

_LEFT_PX, _TOP_PX, _WIDTH_PX, _HEIGHT_PX = 64, 14, 440, 300
_BOTTOM_PX = _TOP_PX + _HEIGHT_PX

Line = Sequence[tuple[float, float]]


def line_chart(
    lines: Sequence[Line],
    ticks: Mapping[float, str],
    spacing: Callable[[float], float],
    lowest: float,
    titles: tuple[str, str],
) -> str:
    """Across, the ticks are placed by `spacing`. Upwards, shares run from `lowest` to 1."""
    first, last = spacing(min(ticks)), spacing(max(ticks))

    def x(value: float) -> str:
        return f"{_LEFT_PX + _WIDTH_PX * (spacing(value) - first) / (last - first):.1f}"

    def y(share: float) -> str:
        return f"{_BOTTOM_PX - _HEIGHT_PX * (share - lowest) / (1 - lowest):.1f}"

    parts = [
        f'<path d="M{x(tick)} {_TOP_PX}V{_BOTTOM_PX}"/>'
        f'<text x="{x(tick)}" y="{_BOTTOM_PX + 18}">{text}</text>'
        for tick, text in ticks.items()
    ]
    parts += [
        f'<path d="M{_LEFT_PX} {y(share)}h{_WIDTH_PX}"/>'
        f'<text x="{_LEFT_PX - 22}" y="{y(share)}" dy="4">{share:.0%}</text>'
        for share in (lowest + (1 - lowest) * step / 5 for step in range(6))
    ]
    for index, line in enumerate(lines):
        points = " ".join(f"{x(across)},{y(up)}" for across, up in line)
        parts.append(f'<polyline class="line{index}" points="{points}"/>')
    across, up = titles
    return (
        f'<svg viewBox="0 0 530 360" role="img" aria-label="{up} against {across}">{"".join(parts)}'
        f'<text x="{_LEFT_PX + _WIDTH_PX // 2}" y="{_BOTTOM_PX + 40}">{across}</text>'
        f'<text transform="translate(12 {_TOP_PX + _HEIGHT_PX // 2}) rotate(-90)">{up}</text></svg>'
    )
