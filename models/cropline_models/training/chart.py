"""The trade between good items lost and bad items passed, drawn as SVG."""

from collections.abc import Sequence

from cropline_models.calibration import OperatingPoint

_TICKS = (0, 0.01, 0.05, 0.1, 0.25, 0.5, 1)
_LEFT_PX, _TOP_PX, _WIDTH_PX, _HEIGHT_PX = 64, 14, 440, 300
_BOTTOM_PX = _TOP_PX + _HEIGHT_PX


def trade_chart(curve: Sequence[OperatingPoint], good_lost: float, bad_passed: float) -> str:
    """The curve, with a dot at the given rates. Square-root axes give small rates room."""
    grid = "".join(
        f'<path d="M{_x(tick)} {_TOP_PX}V{_BOTTOM_PX}M{_LEFT_PX} {_y(tick)}h{_WIDTH_PX}"/>'
        f'<text x="{_x(tick)}" y="{_BOTTOM_PX + 18}">{tick:.0%}</text>'
        f'<text x="{_LEFT_PX - 22}" y="{_y(tick) + 4}">{tick:.0%}</text>'
        for tick in _TICKS
    )
    points = " ".join(dict.fromkeys(f"{_x(p.good_lost)},{_y(p.bad_passed or 0)}" for p in curve))
    return (
        '<svg viewBox="0 0 530 360" role="img" aria-label="Bad items passed against good lost">'
        f'{grid}<polyline points="{points}"/>'
        f'<circle cx="{_x(good_lost)}" cy="{_y(bad_passed)}" r="6"/>'
        f'<text x="{_x(0.25)}" y="{_BOTTOM_PX + 40}">Good items lost</text>'
        f'<text transform="translate(14 {_y(0.25)}) rotate(-90)">Bad items passed</text></svg>'
    )


def _x(rate: float) -> int:
    return round(_LEFT_PX + _WIDTH_PX * float(rate**0.5))


def _y(rate: float) -> int:
    return round(_BOTTOM_PX - _HEIGHT_PX * float(rate**0.5))
