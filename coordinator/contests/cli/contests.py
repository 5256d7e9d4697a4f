"""`shardboard contest`."""

import typer

app = typer.Typer()
