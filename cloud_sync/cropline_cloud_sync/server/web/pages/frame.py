"""What the pages share: the header, panels drawn from templates, and reaching the database."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa
from nicegui import run, ui

from cropline_cloud_sync.server.coordinator import Coordinator
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.reports import Json
from cropline_cloud_sync.server.worker import Worker
from cropline_models.errors import InputError

REFRESH_S = 1.5
GREEN, RED, AMBER, GREY = "#24784a", "#d1493a", "#e0a020", "#5d6b63"

T = TypeVar("T")


class Site(NamedTuple):
    home: Home
    coordinator: Coordinator
    ingest: Worker

    def do(self, work: Callable[[sa.Connection], T]) -> T:
        with self.home.engine.begin() as db:
            return work(db)

    async def attempt(self, work: Callable[[sa.Connection], T]) -> T | None:
        """Work beside the event loop, and show a refusal instead of raising it."""
        try:
            return await run.io_bound(self.do, work)
        except InputError as error:
            refuse(str(error))
            return None

    def keep_fresh(
        self,
        read: Callable[[sa.Connection], T],
        show: Callable[[T], None],
        every_s: float = REFRESH_S,
    ) -> None:
        async def refresh() -> None:
            try:
                if (found := await self.attempt(read)) is not None:
                    show(found)
            except sa.exc.OperationalError:
                pass  # The header says so.

        show(self.do(read))
        ui.timer(every_s, refresh, immediate=False)


class Panel(ui.element, component="panel.js"):
    def __init__(self, name: str, content: Json | None = None) -> None:
        super().__init__()
        self.props.update(layout=_layout(name), content=content)

    def show(self, content: Json) -> None:
        if content != self.props["content"]:
            self.props["content"] = content
            self.update()

    def on_act(self, handler: Callable[[Json], Any]) -> None:
        self.on("act", lambda event: handler(event.args))


@cache
def _layout(name: str) -> str:
    return (Path(__file__).parents[1] / "panels" / f"{name}.html").read_text("utf-8")


def refuse(message: str) -> None:
    ui.notify(message[:1].upper() + message[1:], type="negative", multi_line=True, timeout=8000)


def frame(site: Site, section: str) -> ui.element:
    """Draw the header, and return the element that holds the page."""
    ui.colors(primary=GREEN, negative=RED, positive=GREEN)
    header = Panel("header")

    def show() -> None:
        problem = site.ingest.problem or site.coordinator.problem
        header.show({"section": section, "problem": problem})

    show()
    ui.timer(REFRESH_S, show, immediate=False)
    return ui.element().classes("page")


def card(title: str, classes: str = "") -> ui.element:
    with ui.element("section").classes(f"card {classes}") as section:
        ui.label(title).classes("title").props("role=heading aria-level=2")
    return section
