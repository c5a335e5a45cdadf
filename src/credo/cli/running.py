"""What every command does before and after its work: checks, messages and exit codes."""

import importlib
import json
import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import typer

from credo.errors import ConvergenceWarning, InputError
from credo.runtime.collector import paused_collector
from credo.runtime.extras import require_extra

BAD_INPUT, DOUBTFUL, INTERRUPTED = 2, 3, 130
_SECONDS_TO_CONNECT = 10


@contextmanager
def running(
    as_json: bool,
    out: Path | None = None,
    overwrite: bool = False,
    inputs: Sequence[Path | None] = (),
) -> Iterator[None]:
    """Whatever the user's code prints goes to stderr, so that stdout holds the result alone."""
    try:
        if out:
            _check_output(out, overwrite, inputs)
        with paused_collector():
            importlib.import_module("credo.public")
        with redirect_stdout(sys.stderr):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                yield
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        if as_json:
            typer.echo(json.dumps({"error": str(error)}))
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        typer.echo("Interrupted.", err=True)
        raise typer.Exit(INTERRUPTED) from None


@contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    if scheduler is None:
        yield None
        return
    require_extra("dask")
    from distributed import Client

    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        if not client.nthreads():
            typer.echo("Waiting for the cluster's first worker.", err=True)
        yield client.get_executor()


def _check_output(out: Path, overwrite: bool, inputs: Sequence[Path | None]) -> None:
    if out.is_dir() or out.suffix.lower() in (".py", ".yaml", ".yml"):
        raise InputError(f"{out} cannot be the output: it is a folder, or named like a model.")
    if any(each and each.resolve() == out.resolve() for each in inputs):
        raise InputError(f"{out} is an input of this command. Name another output.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Name another output, or pass --overwrite.")
    if not os.access(folder := out.resolve().parent, os.W_OK) or not folder.is_dir():
        raise InputError(f"{out} cannot be written: its folder is missing or read-only.")


def finish(
    result: Any, as_json: bool, out: Path | None = None, facts: Mapping[str, Any] | None = None
) -> None:
    from credo.cli.digest import digest
    from credo.results.origin import doubts_of

    doubts = [] if result is None else doubts_of(result)
    if as_json:
        found = {} if result is None else digest(result)
        typer.echo(json.dumps({**found, **(facts or {}), "out": out and str(out)}, indent=2))
    elif result is not None:
        typer.echo(repr(result))
    for doubt in doubts:
        typer.echo(f"Warning: {doubt}", err=True)
    if out:
        typer.echo(f"Wrote {out}.", err=True)
    raise typer.Exit(DOUBTFUL if doubts else 0)
