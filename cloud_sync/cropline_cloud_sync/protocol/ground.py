"""A sprayer's records of the ground, summed up or as an as-applied map."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

Strip = dict[str, Any]
AREAS = ("covered_m2", "sprayed_m2", "uninspected_m2")


def totals(strips: Iterable[Strip]) -> dict[str, Any]:
    sums: defaultdict[str, float] = defaultdict(float)
    by_bank: defaultdict[str, float] = defaultdict(float)
    for strip in strips:
        for key in (*AREAS, "blanket_litres"):
            sums[key] += strip[key]
        for bank, litres in strip["litres"].items():
            by_bank[bank] += litres
    used, blanket = sum(by_bank.values()), sums["blanket_litres"]
    return {
        **{key: round(sums[key], 2) for key in AREAS},
        "litres": round(used, 4),
        "litres_by_bank": {bank: round(litres, 4) for bank, litres in by_bank.items()},
        "blanket_litres": round(blanket, 4),
        "saving": round(1 - used / blanket, 4) if blanket else None,
    }


def run_of(strip: Strip) -> str:
    """Each start of the station is a run of its own."""
    return str(strip["id"]).rpartition("-")[0]


def mappable(strips: Sequence[Strip]) -> list[Strip]:
    """Strips from before the first GPS fix have no place on the same map as the others."""
    return [strip for strip in strips if strip["georeferenced"]] or list(strips)


def as_geojson(strips: Sequence[Strip]) -> dict[str, Any]:
    mapped = mappable(strips)
    features = [
        {
            "type": "Feature",
            "properties": {"what": shape["what"], "bank": shape["bank"], "time": strip.get("time")},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[*shape["corners"], shape["corners"][0]]],
            },
        }
        for strip in mapped
        for shape in strip["shapes"]
    ]
    georeferenced = any(strip["georeferenced"] for strip in mapped)
    return {
        "type": "FeatureCollection",
        "georeferenced": georeferenced,
        "totals": totals(strips),
        "features": features,
    }
