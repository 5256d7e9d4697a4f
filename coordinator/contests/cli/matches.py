"""`shardboard match`."""

import typer

app = typer.Typer()
