"""A trained model in a few lines, for the terminal and the top of the report."""

from cropline_models.calibration import Rule
from cropline_models.info import ModelInfo
from cropline_models.masks import describe_masks


def summarise(info: ModelInfo) -> dict[str, str]:
    result, rule = info.validation, info.rule
    classes = (f"{name} (passes)" if name in info.good else name for name in info.classes)
    grouped = f" in {result.groups} groups" if result.groups < result.items else ""
    rows = {
        "Classes": ", ".join(classes),
        "Calibrated on"
        if info.method == "imported"
        else "Held out": f"{result.items} items{grouped}; {result.pictures} pictures",
        "View accuracy": f"{result.view_accuracy:.1%}",
        "Item AUROC": "unknown" if result.auroc is None else f"{result.auroc:.3f}",
        "Rule": f"reject when {_quorum(rule)} {result.threshold:.3f} or more",
        "Aim": aim(rule),
        "Good lost": f"{result.good_lost:.1%} of {len(info.held_out.good)} items",
        "Bad passed": "unknown, since no bad item was shown"
        if result.bad_passed is None
        else f"{result.bad_passed:.1%} of {len(info.held_out.bad)} items",
    }
    rows |= describe_masks(result.masks)
    notes = list(info.notes)
    if result.extrapolated:
        notes.append(
            "The budget is finer than so few items can show, so the threshold is set beyond "
            "their scores. Collect more items to confirm it."
        )
    if rule.views * result.items > result.pictures * 1.25:
        notes.append(
            f"The items have fewer than {rule.views} views, so both rates are cautious estimates."
        )
    if info.backbone.startswith("random"):
        notes.append("The backbone's weights are random, which suits only easy pictures.")
    return rows | ({"Note": " ".join(notes)} if notes else {})


def aim(rule: Rule) -> str:
    if rule.max_good_lost is not None:
        return f"at most {rule.max_good_lost * 100:g}% of good items lost"
    if rule.max_bad_passed is not None:
        return f"at most {rule.max_bad_passed * 100:g}% of bad items passed"
    return "the least sum of good lost and bad passed"


def _quorum(rule: Rule) -> str:
    if rule.views == 1:
        return "the one view scores"
    if rule.k == 1:
        return f"any of {rule.views} views scores"
    return f"{rule.k} of {rule.views} views score"
