"""The review queue: one item at a time, one key a label."""

import sqlalchemy as sa
from nicegui import events, ui

from cropline_cloud_sync.server import reports
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.learning import labels
from cropline_cloud_sync.server.reports import Json
from cropline_cloud_sync.server.web.api import MAX_ID
from cropline_cloud_sync.server.web.pages.frame import Panel, Site, frame
from cropline_cloud_sync.server.web.pages.items import with_items

DIGITS = "123456789"


class ReviewPage:
    def __init__(self, site: Site, crop_id: int | None, sample_id: int | None) -> None:
        self._site, self._crop_id = site, crop_id
        # The item in view stays there, however many newer ones arrive.
        self._sample_id = sample_id if sample_id and 0 < sample_id <= MAX_ID else None
        self._classes: list[str] = []
        self._skipped: set[int] = set()
        self._done: list[Json] = []
        self._shown: Json = {}
        self._moves = 0
        self._busy = False
        self._marked = True
        with frame(site, "review"):
            self._panel = Panel("review")
            self._panel.on_act(self._on_act)
            self._item = Panel("item").classes("card")
        with ui.dialog() as self._dialog, ui.card().classes("ask"):
            self._name = ui.input("Name of the disease or defect").props("autofocus outlined")
            self._name.on("keydown.enter", self._on_named)
            ui.button("Label", on_click=self._on_named).props("unelevated no-caps")
        ui.keyboard(self._on_key, repeating=False, ignore=["input", "select", "textarea"])
        site.keep_fresh(self._read, self._show)

    def _read(self, db: sa.Connection) -> Json:
        moves, crops = self._moves, reports.crops(db)
        found = labels.read_samples(db, 1, t.samples.c.id == self._sample_id)
        crop_id = found[0]["crop_id"] if found else self._crop_id
        ranked = sorted(crops, key=lambda crop: (crop["id"] != crop_id, not crop["queued"]))
        crop = ranked[0] if ranked else None
        if crop and not found:
            found = labels.review_queue(db, crop["id"], 1, set(self._skipped))
        found = with_items(db, found)
        return {"crops": crops, "crop": crop, "sample": found[0] if found else None, "moves": moves}

    def _show(self, found: Json) -> None:
        if found["moves"] != self._moves:
            return  # It was read before the last key.
        crop, sample = found["crop"], found["sample"]
        self._crop_id, self._sample_id = crop and crop["id"], sample and sample["id"]
        # A new name goes last, so that no key changes its meaning under the fingers.
        known = crop["classes"] if crop else []
        self._classes = list(dict.fromkeys([*self._classes, *known]))
        self._shown = sample or {}
        self._item.visible = bool(item := self._shown.get("item"))
        if item:
            self._item.show(item)
        self._panel.show(
            {
                "crops": [
                    {key: c[key] for key in ("id", "name", "simulated")} for c in found["crops"]
                ],
                "crop": crop and {key: crop[key] for key in ("id", "queued", "new_labels")},
                "sample": sample,
                "classes": self._classes,
                "marked": self._marked,
                "last": self._done[-1]["given"] if self._done else None,
            }
        )

    async def _on_key(self, event: events.KeyEventArguments) -> None:
        held, key = event.modifiers, event.key.name.lower()
        if not event.action.keydown or held.ctrl or held.alt or held.meta or self._dialog.value:
            return
        if key in list(DIGITS[: len(self._classes)]):
            await self._on_act({"do": "label", "label": self._classes[DIGITS.index(key)]})
        elif key == "a" and self._shown:
            await self._on_act({"do": "label", "label": self._shown["predicted"]})
        elif action := {"m": "marks", "n": "name", "s": "skip", "u": "undo"}.get(key):
            await self._on_act({"do": action})

    async def _on_named(self) -> None:
        self._dialog.close()
        await self._on_act({"do": "label", "label": self._name.value or ""})

    async def _on_act(self, what: Json) -> None:
        if self._busy:
            return  # A bounced key must not label an item that nobody has seen.
        self._busy = True
        try:
            await self._act(what["do"], str(what.get("label")))
            self._moves += 1
            if found := await self._site.attempt(self._read):
                self._show(found)
        finally:
            self._busy = False

    async def _act(self, action: str, label: str) -> None:
        site, sample = self._site, self._shown
        if action == "undo" and self._done:
            last = self._done.pop()
            await site.attempt(lambda db: labels.set_label(db, last["id"], last["label"]))
            self._sample_id = last["id"]
        elif action == "marks":
            self._marked = not self._marked
        elif sample and action == "name":
            self._name.value = ""
            self._dialog.open()
        elif sample and action == "skip":
            self._skipped.add(sample["id"])
            self._sample_id = None
        elif sample and action == "label":
            given = await site.attempt(lambda db: labels.set_label(db, sample["id"], label))
            if given:
                self._done.append(sample | {"given": given})
                self._sample_id = None
