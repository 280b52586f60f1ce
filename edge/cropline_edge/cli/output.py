"""What all subcommands share: results on standard output, everything else on standard error."""

import json
from typing import Annotated

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


def print_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False), flush=True)
