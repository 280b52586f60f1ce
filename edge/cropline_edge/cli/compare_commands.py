"""`compare` and `features`."""

import typer

app = typer.Typer()
