"""The `cropline` command.

Each subcommand imports what it needs when it runs, so `--help` loads neither numpy nor OpenCV.
"""

import logging
import os
import sys
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from cropline_edge.cli import (
    calibrate_commands,
    chain_command,
    cloud_commands,
    commission_commands,
    compare_commands,
    demo_command,
    import_command,
    lot_commands,
    measure_command,
    model_commands,
    recipe_commands,
    replay_command,
    report_command,
    segment_command,
    simulation_commands,
    sprayer_commands,
    station_commands,
)
from cropline_hardware.errors import DeviceError, MotionLost
from cropline_models.errors import InputError

EXTRA_BY_MODULE = {
    **dict.fromkeys(["alembic", "amqtt", "fastapi", "fsspec", "nicegui"], "cloud"),
    **dict.fromkeys(["prometheus_client", "sqlalchemy", "uvicorn"], "cloud"),
    **dict.fromkeys(["distributed", "psycopg", "s3fs"], "fleet"),
    **dict.fromkeys(["huggingface_hub", "onnx", "safetensors"], "train"),
    **dict.fromkeys(["timm", "torch", "torchvision"], "deep"),
    **dict.fromkeys(
        ["joblib", "scipy", "skimage", "skl2onnx", "sklearn", "threadpoolctl"], "classical"
    ),
}


class _Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Wrap each summary, which would otherwise be cut off at the edge."""
        for command in self.commands.values():
            command.short_help = (command.help or "").partition("\n\n")[0]
        super().format_commands(ctx, formatter)


app = typer.Typer(
    cls=_Commands,
    help="Grade fruit, or spot-spray plants, with cameras and a Raspberry Pi.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(demo_command.app)
app.add_typer(simulation_commands.app)
app.add_typer(model_commands.app)
app.add_typer(import_command.app)
app.add_typer(chain_command.app)
app.add_typer(segment_command.app)
app.add_typer(measure_command.app)
app.add_typer(compare_commands.app)
app.add_typer(station_commands.app)
app.add_typer(recipe_commands.app, name="recipe")
app.add_typer(replay_command.app)
app.add_typer(lot_commands.app)
app.add_typer(report_command.app)
app.add_typer(cloud_commands.app)
app.add_typer(sprayer_commands.app)
app.add_typer(commission_commands.app)
app.add_typer(calibrate_commands.app, name="calibrate")


def main() -> None:
    # BLAS threads wait for each other, so beside a station they make training several times slower.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("cropline_edge").setLevel(logging.INFO)
    try:
        app()
    except (InputError, DeviceError) as error:
        _refuse(str(error))
    except MotionLost as error:
        sys.exit(f"cropline: {error}")
    except OSError as error:
        _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        extra = EXTRA_BY_MODULE.get((error.name or "").partition(".")[0])
        if extra and sys.argv[1:2] == ["demo"]:
            extra = "demo"
        if extra is None:
            raise
        _refuse(f"this needs the `{extra}` extra. In the checkout: pip install '.[{extra}]'")


def _refuse(message: str) -> NoReturn:
    print(f"cropline: {message}", file=sys.stderr)
    sys.exit(2)
