"""The threshold control: a slider over the station's choices, and what each one costs."""

from collections.abc import Awaitable, Callable

from nicegui import ui

from cropline_cloud_sync.protocol.messages import OperatorAction, Profile, SetThreshold
from cropline_cloud_sync.server.web.pages import charts
from cropline_cloud_sync.server.web.pages.frame import Panel


class ThresholdControl:
    def __init__(self, send: Callable[[OperatorAction], Awaitable[None]]) -> None:
        self._send = send
        self._profile: Profile | None = None
        self._chart = ui.echart({}).classes("chart")
        self._figures = Panel("threshold")
        self._slider = ui.slider(min=0, max=1, value=0, on_change=self._draw)
        self._slider.props("aria-label=Threshold").classes("slide")
        with ui.element().classes("spread note"):
            ui.label("Stricter")
            ui.label("More lenient")
        with ui.element().classes("buttons"):
            self._apply = ui.button("Apply", on_click=self._on_apply).props("unelevated no-caps")
            self._reset = ui.button("Reset", on_click=lambda: send(SetThreshold()))
            self._reset.props("flat no-caps")

    def show(self, profile: Profile | None, obeys: bool) -> None:
        for control in (self._slider, self._apply, self._reset):
            control.set_enabled(obeys)
        if profile and profile.choices and profile != self._profile:
            self._profile = profile
            self._slider.props["max"] = max(len(profile.choices) - 1, 1)
            offsets = [abs(c.threshold - profile.current.threshold) for c in profile.choices]
            self._slider.value = offsets.index(min(offsets))
            self._slider.update()
            self._draw()

    def _position(self, profile: Profile) -> int:
        return min(int(self._slider.value or 0), len(profile.choices) - 1)

    def _draw(self) -> None:
        if profile := self._profile:
            picked = profile.choices[self._position(profile)]
            self._chart.options.update(charts.trade_off(profile.choices, profile.current, picked))
            self._chart.update()
            self._chart.set_visibility(picked.bad_passed is not None)
            self._figures.show(picked.model_dump())

    async def _on_apply(self) -> None:
        if profile := self._profile:
            picked = profile.choices[self._position(profile)]
            score = None if picked.budget else picked.threshold
            await self._send(SetThreshold(budget=picked.budget, score=score))
