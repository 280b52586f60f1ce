"""Notes each input of a running core, in the order consumed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cropline_edge.core.item import Rule
from cropline_edge.core.rig import Core
from cropline_edge.replay.entries import FIGURES, Encoder, failure
from cropline_edge.replay.writer import Writer


class Recording:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._encoder = writer, Encoder()

    @property
    def problem(self) -> str | None:
        writer = self._writer
        if writer.ended:
            return f"the recording in {writer.path} has ended, as {writer.ended}. Sorting goes on."
        if writer.views_left_out:
            return f"the recording in {writer.path} leaves out views, for lack of room or time."
        return None

    def attach(self, core: Core) -> None:
        """Call before the core's first input."""
        self._core = core
        self._writer.add(self._encoder.header(core.config, core.rules))
        core.rules, core.tap = self._watched(core.rules), self._tap

    def _tap(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if self._writer.ended:
            self._core.tap = None
            return method(self._core, *arguments)
        name, noted = method.__name__, arguments
        match name, arguments:
            case "set_rules", [rules]:
                arguments = (self._watched(rules),)
            case "on_measured", [view, measured]:  # Only the item's figures matter to the core.
                noted = view, None if measured is None else True
            case "on_classified", [_, view, prediction, _] if (
                prediction and view.picture is not None
            ):
                self._writer.add_view(self._encoder.picture_name(view), view.picture)
        try:
            answer = method(self._core, *arguments)
        except Exception as error:
            self._note(name, noted, failure(error))
            raise
        self._note(name, noted, answer)
        return answer

    def _watched(self, rules: dict[int, Rule]) -> dict[int, Rule]:
        def on_figures(figures: dict[str, float]) -> None:
            self._note(FIGURES, figures)

        return {lane: replace(rule, on_figures=on_figures) for lane, rule in rules.items()}

    def _note(self, *entry: object) -> None:
        self._writer.add(self._encoder.text(entry))
