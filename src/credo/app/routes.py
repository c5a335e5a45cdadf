"""What the pages can ask for."""

from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

import credo
from credo.app.fits import Fits
from credo.app.forms import Change, Name, entry_of, form_of
from credo.app.ledger import Contents, Ledger, StaleError
from credo.app.overview import Overview
from credo.app.wording import Wording

_TYPES = {".csv": "text/csv", ".nc": "application/x-netcdf", ".html": "text/html"}


def routes(model: credo.Model, ledger: Ledger, title: str | None, seed: int) -> FastAPI:
    wording = Wording(model, ledger.read().rows)
    title = title or wording.title
    fits, overview = Fits(model, ledger, seed), Overview(model, title, seed)
    app = FastAPI(openapi_url=None)

    def entries(contents: Contents, expert: str) -> dict[str, Any]:
        return {
            key: {"answer": None if own.is_question else form_of(own), "note": own.note or ""}
            for key, own in contents.of(expert).items()
        }

    def standing(contents: Contents, expert: str) -> dict[str, Any]:
        expert = contents.spelled(expert)
        return {
            "expert": expert,
            "revision": contents.revision(expert),
            "entries": entries(contents, expert),
        }

    @app.get("/api/interview")
    def interview() -> Any:
        contents = ledger.read()
        questions = [
            {
                "key": key,
                "form": form_of(question),
                "is_shared": ("", key) in contents.entries,
                **wording.of(question),
            }
            for key, question in contents.questions.items()
        ]
        return {"title": title, "questions": questions, "experts": contents.experts}

    @app.get("/api/answers")
    def answers(expert: Name) -> Any:
        return standing(ledger.read(), expert)

    @app.post("/api/answers")
    def change(change: Change) -> Any:
        contents = ledger.read()
        if change.key not in contents.questions:
            raise credo.InputError("There is no such question. Reload the page.")
        earlier = contents.of(contents.spelled(change.expert)).get(change.key)
        entry = entry_of(change, contents.questions[change.key], earlier)
        return standing(
            ledger.change(change.expert, change.key, entry, change.revision), change.expert
        )

    @app.get("/api/fit")
    def fit(expert: Name, revision: str) -> Any:
        return {"pictures": fits.pictures(expert, revision)}

    @app.get("/api/advice")
    def advice(expert: Name, revision: str) -> Any:
        return fits.advice(expert, revision)

    @app.get("/api/overview")
    def summary() -> Any:
        return overview.summary(ledger.read())

    @app.get("/download/{name}")
    def download(name: Literal["answers.csv", "priors.nc", "report.html"]) -> Response:
        suffix = Path(name).suffix
        is_sheet = suffix == ".csv"
        content = ledger.path.read_bytes() if is_sheet else overview.file(ledger.read(), suffix)
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(content, media_type=_TYPES[suffix], headers=headers)

    @app.get("/plotly.js")
    def plotly() -> Response:
        path = str(files("plotly") / "package_data/plotly.min.js")
        return FileResponse(path, headers={"Cache-Control": "private, max-age=86400"})

    app.add_exception_handler(credo.InputError, lambda _, error: _refusal(str(error), 422))
    app.add_exception_handler(
        OSError, lambda _, error: _refusal(f"The sheet cannot be used: {error}", 503)
    )
    app.add_exception_handler(StaleError, lambda *_: _refusal("These answers have changed.", 409))
    app.add_exception_handler(RequestValidationError, _malformed)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _malformed(_: Request, error: Any) -> Response:
    first = error.errors()[0]
    if first["type"] == "string_pattern_mismatch":
        return _refusal(f"The {first['loc'][-1]} holds a character that cannot be printed.", 422)
    return _refusal(f"{first['loc'][-1]!r}: {first['msg']}.", 422)


def _refusal(message: str, status: int) -> Response:
    return JSONResponse({"error": message}, status)
