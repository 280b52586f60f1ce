"""What other rules or another model would have changed, as `recipe try` and `replay` show it."""

import logging
from typing import Any

log = logging.getLogger(__name__)


def warn_of_unmeasured(result: dict[str, Any]) -> None:
    if result["unmeasured"]:
        log.warning("%d records lack a figure that the recipe needs.", result["unmeasured"])


def print_trial(what: str, result: dict[str, Any], packs: bool = True) -> None:
    items = result["items"]
    before, after = result["sold_before"] / items, result["sold_after"] / items
    print(
        f"Of {items} items in {what}, {result['changed']} would change grade and "
        f"{result['rerouted']} outlet."
        + (f" Pack-out would go from {before:.1%} to {after:.1%}.\n" if packs else "\n")
    )
    width = max(map(len, result["grades"]))
    print(f"{'Grade':{width}} {'was':>8} {'would be':>9}")
    for name, counts in result["grades"].items():
        print(f"{name:{width}} {counts['before']:8} {counts['after']:9}")
    if result["sizes"]:
        print("\nSold by size:", ", ".join(f"{band}: {n}" for band, n in result["sizes"].items()))
    if result["changes"]:
        print("\nChanges:")
    for change in result["changes"]:
        print("{items:8} {from} -> {to}, by {rule!r}".format(**change))
    if idle := [name for name, count in result["rules"].items() if not count]:
        print("\nRules that took no item:", ", ".join(idle))
