"""Recipes, lots and shifts."""

import typer

app = typer.Typer()
