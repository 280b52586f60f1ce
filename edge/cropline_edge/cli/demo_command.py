"""`demo`."""

from pathlib import Path
from typing import Annotated

import typer

from cropline_edge.cli.output import JsonFlag
from cropline_edge.cli.simulation_commands import Items, Seed, print_summary

app = typer.Typer()


@app.command()
def demo(
    items: Items = 100,
    seed: Seed = 0,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to leave the results.")] = Path(
        "cropline-demo"
    ),
    as_json: JsonFlag = False,
) -> None:
    """Train a model and sort a lot of rendered fruit, in real time."""
    from cropline_edge.demo.show import demo

    summary = demo(out, items, seed)
    print_summary(summary, as_json)
    if not as_json:
        print(f"The rejected fruit, with their views: {summary['sheet']}")
