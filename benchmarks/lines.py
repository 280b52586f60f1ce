"""Configs for the benchmarks, made from the one that `init` writes."""

import sys
from pathlib import Path

import tomlkit

from cropline_edge.config.template import template

CROPLINE = Path(sys.executable).with_name("cropline")


def write_line(
    folder: str,
    *,
    speed_mm_s: float,
    ejector_mm: float,
    cameras: int,
    lanes: int = 1,
    eye: bool = True,
    measure: bool = True,
    **camera,
) -> Path:
    table = tomlkit.loads(template("conveyor")).unwrap()
    table["belt"]["speed_mm_s"], table["model"]["view_ms"] = speed_mm_s, 2
    table["ejector"][0] |= {"position_mm": ejector_mm, "open_lag_ms": 6, "close_lag_ms": 8}
    table["belt"]["encoder"]["mm_per_pulse"] = 2
    first = table["camera"][0] | camera
    table["camera"] = [first | {"name": f"c{n}", "source": f"c{n}"} for n in range(cameras)]
    table["belt"]["lanes"] = lanes
    for key, first_pin in ("ejector", 30), ("photo_eye", 40):
        table[key] += [
            table[key][0] | {"lane": n, "pin": first_pin + n} for n in range(2, lanes + 1)
        ]
    if not eye:
        del table["photo_eye"]
    if not measure:
        del table["measure"]
    path = Path(folder, "line.toml")
    path.write_text(tomlkit.dumps(table))
    return path
