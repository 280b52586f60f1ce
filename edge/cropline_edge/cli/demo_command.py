"""`demo`."""

from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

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
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep the line and the dashboard running until Ctrl-C.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Train a model and grade a lot of rendered fruit, in real time."""
    from cropline_edge.demo.show import demo

    def show(summary: dict[str, Any]) -> None:
        print_summary(summary, as_json)
        if not as_json:
            print(f"The lot's pack-out by grade and size: {summary['report']}")
            print(f"The rejected fruit, with their views: {summary['sheet']}", flush=True)

    with suppress(KeyboardInterrupt) if watch else nullcontext():
        demo(out, items, seed, watch, show)
