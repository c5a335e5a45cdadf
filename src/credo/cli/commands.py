"""The commands and their options. Whatever is slow to import is imported where it is used."""

import contextlib
import sys
import threading
import webbrowser
from pathlib import Path
from typing import Annotated, Any

import typer

import credo
from credo.cli.running import connected, finish, running
from credo.errors import InputError
from credo.runtime.extras import require_extra

app = typer.Typer(
    help="Learn a model's priors from an expert, find its mode and sample its posterior.",
    epilog="Exit codes: 0 done; 2 bad input; 3 a doubtful result, which is saved; 130 interrupted.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _option(words: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=words, show_default=False, **settings)


Model = Annotated[str, typer.Argument(help="file.py:name, or a PEtab YAML file.", metavar="MODEL")]
Data = Annotated[Path | None, _option("The model's data, as CSV, XLSX or JSON.")]
Priors = Annotated[Path | None, _option("A saved elicitation.")]
Out = Annotated[Path | None, _option("Save the result in this file.", "--out", "--output", "-o")]
Seed = Annotated[int | None, _option("Fresh, and recorded, if absent.")]
Overwrite = Annotated[bool, _option("Replace the output if it exists.", "--overwrite", "--force")]
Json = Annotated[bool, _option("Print the summary as JSON.", "--json")]
Checkpoint = Annotated[Path | None, _option("Keep the work in this file, and go on from it.")]
Scheduler = Annotated[str | None, _option("Run on the Dask cluster at this address.")]
Ask = Annotated[str | None, _option("The questions: file.py:name, or a sheet.")]


@app.command()
def questions(
    model: Model,
    out: Annotated[Path, _option("The sheet to write: CSV or XLSX.", "--out", "--output", "-o")],
    ask: Ask = None,
    data: Data = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a blank questionnaire."""
    with running(json, out, overwrite, [data]):
        from credo.cli.inputs import load_model, load_questions

        asked = load_questions(ask, load_model(model, data), model)
        credo.write_judgements(asked, out, overwrite=overwrite)
    finish(None, json, out, {"questions": [question.label for question in asked]})


@app.command()
def interview(
    model: Model,
    answers: Annotated[
        Path, typer.Option("--answers", "--sheet", help="The CSV sheet to keep, and to go on from.")
    ] = Path("interview.csv"),
    ask: Ask = None,
    data: Data = None,
    title: str | None = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, _option("By default, any that is free.", min=0, max=65535)] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    seed: Seed = None,
) -> None:
    """Let experts answer on a page that shows what their answers imply."""

    def announce(address: str, is_private: bool) -> None:
        print(f"The interview is at {address}", file=screen, flush=True)
        print(f"Answers are kept in {answers}. Ctrl-C stops it.")
        if not is_private:
            print("Warning: others on this network could read the address and the answers.")
        if browser and screen.isatty():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    screen = sys.stdout
    with running(False), contextlib.suppress(KeyboardInterrupt):
        require_extra("app")
        from credo.app.server import serve
        from credo.cli.inputs import load_model, load_questions

        asked = load_questions(ask, made := load_model(model, data), model, is_for_lay_people=True)
        serve(made, asked, answers, title=title, host=host, port=port, seed=seed, announce=announce)


@app.command()
def elicit(
    model: Model,
    sheet: Annotated[Path, typer.Argument(help="The answers, as CSV or XLSX.")],
    out: Out = None,
    data: Data = None,
    tab: Annotated[str | None, _option("Which of a workbook's sheets.", "--sheet")] = None,
    together: Annotated[
        bool, _option("One fit for all experts, not a panel.", "--together")
    ] = False,
    flow: Annotated[list[str] | None, _option("A site for a joint prior; repeat it.")] = None,
    imprecision: Annotated[float | None, _option("The error in a stated probability.")] = None,
    scheduler: Scheduler = None,
    seed: Seed = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Learn the priors from a sheet of answers."""
    with running(json, out, overwrite, [sheet, data]), connected(scheduler) as executor:
        from credo.cli.inputs import load_model

        made = load_model(model, data)
        said = credo.read_judgements(sheet, model=made, sheet=tab)
        is_panel = len({each.expert for each in said} - {None}) > 1 and not together
        verb: Any = credo.elicit_panel if is_panel else credo.elicit
        result = _saved(
            verb(
                made, said, flow=flow or (), imprecision=imprecision, seed=seed, executor=executor
            ),
            out,
        )
    finish(result, json, out)


@app.command()
def optimize(
    model: Model,
    out: Out = None,
    data: Data = None,
    priors: Priors = None,
    starts: Annotated[int | None, _option("By default 20, and more if needed.")] = None,
    maximum_likelihood: Annotated[bool, _option("No priors.", "--maximum-likelihood")] = False,
    time_limit: Annotated[float | None, _option("In seconds.")] = None,
    checkpoint: Checkpoint = None,
    scheduler: Scheduler = None,
    seed: Seed = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Find the mode."""
    with (
        running(json, out, overwrite, [data, priors, checkpoint]),
        connected(scheduler) as executor,
    ):
        from credo.cli.inputs import load_model

        result = credo.optimize(
            load_model(model, data, priors, needs_outcomes=True),
            starts=starts,
            maximum_likelihood=maximum_likelihood,
            time_limit=time_limit,
            checkpoint=checkpoint,
            seed=seed,
            executor=executor,
        )
        _saved(result, out)
    finish(result, json, out)


@app.command()
def sample(
    model: Model,
    out: Out = None,
    data: Data = None,
    priors: Priors = None,
    chains: Annotated[int | None, _option("By default 4, or more on a GPU.")] = None,
    draws: Annotated[int | None, _option("The least for each chain; by default 1,000.")] = None,
    warmup: Annotated[int | None, _option("By default, as many draws as help.")] = None,
    max_draws: Annotated[int | None, _option("The most for each chain.")] = None,
    start: Annotated[Path | None, _option("A saved mode to start near.")] = None,
    log_likelihood: Annotated[bool, _option("Save it, pointwise.", "--log-likelihood")] = False,
    checkpoint: Checkpoint = None,
    scheduler: Scheduler = None,
    seed: Seed = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Draw from the posterior."""
    with (
        running(json, out, overwrite, [data, priors, start, checkpoint]),
        connected(scheduler) as executor,
    ):
        from credo.cli.inputs import load_model

        if not isinstance(fit := start and credo.load(start), credo.Optimum | None):
            raise InputError(f"--start takes a result of optimize, and {start} is not one.")
        result = credo.sample(
            load_model(model, data, priors, needs_outcomes=True),
            chains=chains,
            draws=draws,
            warmup=warmup,
            max_draws=max_draws,
            start=fit,
            log_likelihood=log_likelihood,
            checkpoint=checkpoint,
            seed=seed,
            executor=executor,
        )
        _saved(result, out)
    finish(result, json, out)


@app.command()
def summary(
    file: Annotated[Path, typer.Argument(help="A saved result.")], json: Json = False
) -> None:
    """Print a saved result."""
    with running(json):
        result = credo.load(file)
    finish(result, json)


@app.command()
def report(
    files: Annotated[list[Path], typer.Argument(help="Saved results.")],
    out: Annotated[Path, _option("The HTML page to write.", "--out", "--output", "-o")],
    model: Annotated[str | None, _option("Show this model, and hold results against it.")] = None,
    data: Data = None,
    priors: Priors = None,
    title: str | None = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write one HTML page for saved results."""
    with running(json, out, overwrite, [*files, data, priors]):
        from credo.cli.inputs import load_model

        if model is None and (data or priors):
            raise InputError("--data and --priors belong to a model. Give --model too.")
        results = list(map(credo.load, files))
        credo.report(results, out, model=model and load_model(model, data, priors), title=title)
    finish(None, json, out)


def _saved(result: Any, out: Path | None) -> Any:
    if out:
        credo.save(result, out)
    return result
