"""Starts the Modbus process. Only that loads pymodbus."""

import os
from pathlib import Path
from typing import NamedTuple

from cropline_hardware.child import Link


class Setup(NamedTuple):
    host: str
    port: int
    write_from: list[str]
    data_dir: Path


def run_modbus(link: Link, setup: Setup) -> None:
    import asyncio

    from cropline_edge.station.modbus.server import serve

    os.nice(5)
    asyncio.run(serve(link, setup))
