"""Recipes, and items whose views and figures a test chooses."""

import tomlkit

from cropline_edge.core.item import Item
from cropline_hardware.motion.messages import Outcome
from cropline_models.fusion import Prediction

GOOD, SCAB = Prediction("good", 0.0, "scab"), Prediction("scab", 1.0, "scab")
ROT, STONE = Prediction("rot", 1.0, "rot"), Prediction("good", 0.0, "rot", foreign=True)


def rule(name, grade, **when):
    return {"name": name, "grade": grade, "when": when}


def grade(outlet, sells=True, **more):
    return {"outlet": outlet, "sells": sells, **more}


GRADED = {
    "number": 7,
    "sizes": {"by": "diameter_mm", "bands": {"small": 60, "large": 75}},
    "grades": {
        "first": grade("end", outlet_by_size={"large": "trays"}),
        "second": grade("bags"),
        "juice": grade("reject", sells=False),
    },
    "rule": [
        rule("undersize", "juice", diameter_mm={"below": 60}),
        rule("light scab", "second", verdict="reject", label="scab"),
        rule("red", "first", red_share={"min": 0.5}),
        rule("sound", "second"),
    ],
}


def write_recipe(folder, name, table):
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}.toml"
    path.write_text(table if isinstance(table, str) else tomlkit.dumps({"format": 1} | table))
    return path


class FirstView:
    """A measurer whose views are figures already."""

    def item(self, measured):
        return measured[0]


def finished(config, its_rule, predictions, figures, number=1, doubt=None):
    """`figures` is for all views, or a list with each one's. The item goes where it should."""
    item = Item(number, its_rule, {"top": len(predictions)}, 0)
    each = figures if isinstance(figures, list) else [figures] * len(predictions)
    for view, prediction, measured in zip(item.views.values(), predictions, each, strict=True):
        if prediction:
            view.taken(0)
            view.measured = measured
            view.classified(prediction, 0)
    outlet = item.grade(doubt).outlet
    pin = next((ejector.pin for ejector in config.ejector if ejector.outlet == outlet), None)
    return item.finish(config, 1, Outcome(number, 0, pin, None, None), doubt, late=False)
