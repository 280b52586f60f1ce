"""Gives a recording's inputs to a fresh core, and compares its answers with the recorded ones."""

import gzip
import json
import math
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, get_type_hints

from pydantic import TypeAdapter

from cropline_edge.config.conveyor import ConveyorConfig
from cropline_edge.config.load import parse_draft
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.config.stand import StandConfig
from cropline_edge.core.alarms import Alarms
from cropline_edge.core.belt import Belt
from cropline_edge.core.grades import Scheme
from cropline_edge.core.item import Finished, Item, Rule, View
from cropline_edge.core.rig import Core
from cropline_edge.core.sprayer.boom import Boom
from cropline_edge.core.stand import Stand
from cropline_edge.replay import entries
from cropline_edge.replay.entries import Encoder, Header, RecordedRule
from cropline_models.errors import InputError

MAX_ENTRY_BYTES = 4_000_000
# Processors round a sprayer's trigonometry differently. This is a millionth of a millimetre.
TOLERANCE = 1e-6
CUT_SHORT = "it was cut short, or is still being written"
RULES = TypeAdapter(dict[int, RecordedRule])


def _no_pictures(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("the core looks at no picture")


class RecordedMeasurer:
    """Gives the figures in the order in which the station's measurer gave them."""

    def __init__(self) -> None:
        self.figures: deque[dict[str, float]] = deque()

    view = staticmethod(_no_pictures)

    def item(self, measured: list[Any]) -> dict[str, float]:
        return self.figures.popleft()


class Player:
    def __init__(self, folder: Path) -> None:
        self.folder, self.encoder = folder, Encoder()
        self.inputs, self.ending = 0, CUT_SHORT
        self.difference: dict[str, Any] | None = None
        """The first. Nothing after it can be compared."""
        self.crash: str | None = None
        self._path, self._measurer = folder / entries.INPUTS_NAME, RecordedMeasurer()
        self.header = self._read_header()
        self.config = parse_draft(self.header.config, self._path)
        self._decoders: dict[str, list[Callable[[Any], Any]]] = {}

    def play(self) -> Iterator[Finished]:
        """Yield what the core finishes, for as long as it does as it did."""
        lines, line_number = self._lines(), 1
        next(lines)
        try:
            core = self._new_core()
            for line_number, line in enumerate(lines, 2):
                name, *parts = json.loads(line)
                if name == entries.FIGURES:
                    self._measurer.figures += parts
                elif name == entries.END:
                    (self.ending,) = parts
                else:
                    answer = self._consume(core, line_number, name, *parts)
                    if self.difference:
                        return
                    if isinstance(answer, list):
                        yield from (each for each in answer if isinstance(each, Finished))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise InputError(f"{self._path} is damaged at line {line_number}.") from None

    def _consume(
        self, core: Core, line_number: int, name: str, given: list[Any], recorded: object
    ) -> object:
        if name not in self._decoders:
            hints = get_type_hints(getattr(core, name).__wrapped__)  # Only an input has that.
            self._decoders[name] = [self._decoder(h) for key, h in hints.items() if key != "return"]
        arguments = [decode(each) for decode, each in zip(self._decoders[name], given, strict=True)]
        self.inputs += 1
        try:
            answer = getattr(core, name)(*arguments)
        except Exception as error:  # The recording may be of just that.
            answer = self.crash = entries.failure(error)
        replayed = json.loads(self.encoder.text(answer))
        if replayed != recorded and not _alike(replayed, recorded):
            where = {"line": line_number, "input": name}
            self.difference = where | {"recorded": recorded, "replayed": replayed}
        return answer

    def _decoder(self, hint: Any) -> Callable[[Any], Any]:
        if hint in (Item, View):
            return self.encoder.by_number.__getitem__
        if hint == dict[int, Rule]:
            return lambda given: self._rules(RULES.validate_python(given))
        return TypeAdapter(hint).validate_python

    def _rules(self, recorded: dict[int, RecordedRule]) -> dict[int, Rule]:
        return {
            lane: Rule(
                each.threshold,
                each.k,
                each.model_sha256,
                _no_pictures,
                self._measurer if each.measures else None,
                Scheme(each.recipe, self.config.outlets),
                each.labels,
            )
            for lane, each in recorded.items()
        }

    def _new_core(self) -> Core:
        config, rules = self.config, self._rules(self.header.rules)
        if isinstance(config, SprayerConfig):
            return Boom(config, rules)
        if isinstance(config, StandConfig):
            return Stand(config, rules, Alarms())
        assert isinstance(config, ConveyorConfig)
        return Belt(config, rules, Alarms())

    def _read_header(self) -> Header:
        try:
            table = json.loads(next(self._lines()))
            if table["format"] == entries.FORMAT:
                return Header.model_validate(table)
        except (StopIteration, ValueError, TypeError, KeyError, RecursionError):
            raise InputError(f"{self._path} is no recording, or its start is damaged.") from None
        raise InputError(
            f"{self._path} has format {table['format']!r}, and this cropline reads "
            f"{entries.FORMAT}. Replay it with the cropline that made it."
        )

    def _lines(self) -> Iterator[bytes]:
        """Whole lines, up to where a kill or a power cut left the file."""
        with gzip.open(self._path) as file:
            try:
                while (line := file.readline(MAX_ENTRY_BYTES)).endswith(b"\n"):
                    yield line
            except EOFError:
                return
            except (zlib.error, gzip.BadGzipFile):
                self.ending = "the rest of it is damaged"


def _alike(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return _alike(list(ours.items()), list(theirs.items()))
    if isinstance(ours, list | tuple) and isinstance(theirs, list | tuple):
        return len(ours) == len(theirs) and all(map(_alike, ours, theirs))
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=0, abs_tol=TOLERANCE)
    return bool(ours == theirs)
