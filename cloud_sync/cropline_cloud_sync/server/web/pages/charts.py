"""ECharts options. They hold numbers only, never a user's text."""

from typing import Any

from cropline_cloud_sync.protocol.messages import Choice
from cropline_cloud_sync.server.reports import VERDICTS, Json
from cropline_cloud_sync.server.web.pages.frame import AMBER, GREEN, GREY, RED

_GRID_LINES = {"splitLine": {"lineStyle": {"color": "#edf0ee"}}}
_PERCENT = {"type": "value", "axisLabel": {"formatter": "{value}%"}, **_GRID_LINES}


def _chart(x_axis: Json, y_axis: Json, series: list[Json], **more: Any) -> Json:
    return {
        "animation": False,
        "grid": {"left": 46, "right": 16, "top": 30, "bottom": 24},
        "textStyle": {"color": GREY, "fontFamily": "inherit"},
        "tooltip": {"trigger": "axis", "confine": True},
        "xAxis": x_axis,
        "yAxis": y_axis,
        "series": series,
    } | more


def _time_axis(found: Json) -> Json:
    first_s, last_s = found["points"][0]["start_s"], found["points"][-1]["start_s"]
    ends = {"min": 1000 * first_s, "max": 1000 * (last_s + found["step_s"] / 2)}
    return {"type": "time", "splitNumber": 4, "axisLabel": {"hideOverlap": True}, **ends}


def throughput(found: Json) -> Json:
    def per_minute(point: Json, verdict: str) -> float:
        # The last point is still filling.
        span_s = min(max(found["now_s"] - point["start_s"], found["step_s"] / 3), found["step_s"])
        return float(round(60 * point["counts"][verdict] / span_s, 1))

    series = [
        {
            "name": verdict,
            "type": "bar",
            "stack": "items",
            "color": colour,
            "data": [[1000 * p["start_s"], per_minute(p, verdict)] for p in found["points"]],
        }
        for verdict, colour in zip(VERDICTS, (GREEN, RED, AMBER), strict=True)
    ]
    legend = {"top": 0, "right": 0, "itemWidth": 10, "itemHeight": 10}
    return _chart(_time_axis(found), {"type": "value", **_GRID_LINES}, series, legend=legend)


def reject_rate(found: Json) -> Json:
    data = []
    for point in found["points"]:
        items = sum(point["counts"].values())
        share = round(100 * point["counts"]["reject"] / items, 1) if items else None
        data.append([1000 * point["start_s"], share])
    line = {"name": "rejected, %", "type": "line", "color": RED, "symbolSize": 4, "data": data}
    return _chart(_time_axis(found), _PERCENT, [line | {"areaStyle": {"opacity": 0.1}}])


def trade_off(choices: list[Choice], current: Choice, picked: Choice) -> Json:
    def at(*points: Choice) -> list[list[float]]:
        known = [(p.good_lost, p.bad_passed) for p in points if p.bad_passed is not None]
        return [[round(100 * rate, 2) for rate in rates] for rates in known]

    dot = {"type": "scatter", "z": 3}
    return _chart(
        _PERCENT | {"name": "good lost", "nameLocation": "middle", "nameGap": 26},
        _PERCENT | {"name": "bad passed"},
        [
            {"type": "line", "color": GREY, "symbolSize": 4, "data": at(*choices)},
            dot | {"name": "chosen", "color": AMBER, "symbolSize": 20, "data": at(picked)},
            dot | {"name": "in use", "color": GREEN, "symbolSize": 12, "data": at(current)},
        ],
        grid={"left": 46, "right": 20, "top": 34, "bottom": 44},
        legend={"top": 0, "right": 0, "itemWidth": 10, "itemHeight": 10},
        tooltip={"show": False},
    )
