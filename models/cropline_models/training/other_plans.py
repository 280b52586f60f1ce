"""Plans for the methods whose data is not a folder for each class."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cropline_models.dataset import (
    Item,
    choose_good,
    find_parts,
    has_good,
    is_used,
    loose_items,
    read_dataset,
    read_test_part,
)
from cropline_models.errors import InputError
from cropline_models.grouping import group
from cropline_models.info import UNUSUAL
from cropline_models.masked_data import DEFECTIVE, SOUND, MaskedData, read_masked
from cropline_models.pictures import list_folders
from cropline_models.progress import Progress
from cropline_models.training.plan import MIN_ITEMS, Asked, Plan, keep_apart

MIN_GOOD_ONLY_ITEMS = 8
GOOD_ONLY_MAX_LOST = 0.02


def plan_good_only(data: Path, asked: Asked, progress: Progress) -> Plan:
    if asked.max_bad_passed is not None:
        raise InputError("with no bad items, none can tell how many pass. Give --max-good-lost.")
    if asked.max_good_lost is None:
        asked = asked._replace(max_good_lost=GOOD_ONLY_MAX_LOST)
    loose = loose_items(data, SOUND)
    flat = not any(map(is_used, list_folders(data)))
    everything = loose if flat else read_dataset(data)
    classes = list(dict.fromkeys(item.label for item in everything))
    if loose and not (flat or has_good(classes, asked.good)):
        raise InputError(
            f"{data} holds both pictures and folders ({', '.join(classes)}). Put all the good "
            f"items in {data / SOUND}."
        )
    only = classes if len(classes) == 1 and not asked.good else []
    good = choose_good([*classes, UNUSUAL], only or asked.good) if classes else (SOUND,)
    name = good[0] if len(good) == 1 and good[0] != UNUSUAL else SOUND
    items = [replace(item, label=name) for item in everything if item.label in good]
    _require(data, items, MIN_GOOD_ONLY_ITEMS, "Collect 50 or more good items, of every kind.")
    others = ", ".join(label for label in classes if label not in good)
    notes = [f"These classes were not looked at: {others}."] if others else []
    groups = group(items, asked.group_by)
    plan = Plan(items, (name, UNUSUAL), (name,), groups, asked.rule(items), notes, good)
    test_part = [] if flat else [item for item in read_test_part(data) if item.label in good]
    return _kept_apart(data, plan, test_part, asked, progress)


def plan_masks(data: Path, asked: Asked, progress: Progress) -> tuple[Plan, MaskedData]:
    masked = read_masked(data, "train", asked.good, progress)
    items, test_part = masked.items, []
    _require(data, items, MIN_ITEMS + 1, "Collect 20 or more, and draw their masks.")
    if all(item.label == SOUND for item in items):
        raise InputError(
            f"no mask in {data} shows a defect. Mark defects with the value 2, or with polygons of "
            "a category of their own."
        )
    with suppress(InputError):  # Training does not need that part.
        if find_parts(data, "test") != find_parts(data):
            test_part = read_masked(data, "test", asked.good).items
    groups = group(items, asked.group_by)
    plan = Plan(items, (SOUND, DEFECTIVE), (SOUND,), groups, asked.rule(items), masked.notes)
    return _kept_apart(data, plan, test_part, asked, progress), masked


def _require(data: Path, items: list[Item], least: int, remedy: str) -> None:
    if len(items) < least:
        raise InputError(
            f"{data} has too few items: {len(items)}, where the least is {least}. {remedy}"
        )


def _kept_apart(
    data: Path, plan: Plan, test_part: list[Item], asked: Asked, progress: Progress
) -> Plan:
    plan = keep_apart(plan, test_part, asked.group_by, progress)
    if len(set(plan.groups)) < 2:
        raise InputError(
            f"the items of {data} are all copies, or all in one group, so none can be held out. "
            "Collect more, and group by the part of the name that tells one fruit from another."
        )
    return plan
