"""A recording's format: a header, then a line of JSON for each input with what the core answered.

Items and views appear as numbers, counted in the order in which the core first gave them out.
"""

import hashlib
import itertools
import json
from importlib.metadata import version
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from pydantic import BaseModel

from cropline_edge.config.devices import KINDS_BY_KEY
from cropline_edge.config.recipe import RecipeFile
from cropline_edge.config.schema import Config
from cropline_edge.core.item import Item, Labels, Rule, View
from cropline_models.fusion import Prediction

FORMAT = 1
INPUTS_NAME, VIEWS_NAME = "inputs.jsonl.gz", "views"
# Entries that are no inputs: what was measured during the next input, and why the recording ended.
FIGURES, END = "figures", "end"
STOPPED = "the station stopped"


class RecordedRule(BaseModel):
    threshold: float
    k: int
    model_sha256: str
    measures: bool
    recipe: RecipeFile
    labels: Labels


class Header(BaseModel):
    format: int
    cropline: str
    config_sha256: str
    config: dict[str, Any]
    rules: dict[int, RecordedRule]


class Encoder:
    def __init__(self) -> None:
        self.by_number: WeakValueDictionary[int, Item | View] = WeakValueDictionary()
        self._numbers: WeakKeyDictionary[Item | View, int] = WeakKeyDictionary()
        self._count = itertools.count(1)
        self.text = json.JSONEncoder(separators=(",", ":"), default=self._plain).encode

    def number(self, thing: Item | View) -> int:
        if thing not in self._numbers:
            self._numbers[thing] = next(self._count)
            self.by_number[self._numbers[thing]] = thing
        return self._numbers[thing]

    def picture_name(self, view: View) -> str:
        return f"{VIEWS_NAME}/{self.number(view):07d}.png"

    def header(self, config: Config, rules: dict[int, Rule]) -> str:
        table = _table_of(config)
        sha256 = hashlib.sha256(json.dumps(table, sort_keys=True).encode()).hexdigest()
        made_by = {"format": FORMAT, "cropline": version("cropline")}
        return self.text(made_by | {"config_sha256": sha256, "config": table, "rules": rules})

    def _plain(self, value: Any) -> object:
        match value:
            case Item() | View():
                return self.number(value)
            case Prediction():
                return vars(value)
            case Rule():
                return {
                    "threshold": value.threshold,
                    "k": value.k,
                    "model_sha256": value.model_sha256,
                    "measures": value.measurer is not None,
                    "recipe": value.scheme.recipe.model_dump(mode="json", exclude_unset=True),
                    "labels": value.labels,
                }
        return value.item()  # One of numpy's scalars.


def failure(error: Exception) -> str:
    """What stands for the answer to an input on which the core crashed."""
    return f"raised {error!r}"


def _table_of(config: Config) -> dict[str, Any]:
    """Recordings get passed around, so leave out whatever names or opens the network."""
    table = config.model_dump(
        mode="json", by_alias=True, exclude_unset=True, exclude={"mqtt", "modbus"}
    )
    for camera, entry in zip(config.camera, table["camera"], strict=True):
        entry["source"] = "rtsp://recorded" if camera.kind == "rtsp" else "recorded"
        # A simulation gives a video the kind of a live camera, which may not suit its keys.
        for key, kinds in KINDS_BY_KEY.items():
            if camera.kind not in kinds and not camera.recorded:
                entry.pop(key, None)
    return table
