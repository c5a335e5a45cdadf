"""The `report` verb."""

import os
from typing import Any

from credo.errors import InputError
from credo.runtime.files import replacing


def report(*results: Any, path: Any = None, model: Any = None, title: str | None = None) -> None:
    """Write one HTML page, which needs no other file and no network, for any results.

    The last argument is the path, as in `report(learned, trace, "report.html")`.

    Args:
        results: What verbs have returned, or lists of it. A dict gives each a heading.
        model: The `Model` or `Problem`, with its data. The page then shows its code, and holds a
            trace against the priors and the data.
    """
    from credo.reporting.page import page  # Matplotlib is slow to import

    if path is None and results and isinstance(results[-1], str | os.PathLike):
        results, path = results[:-1], results[-1]
    headed: list[tuple[str | None, Any]] = []
    for each in results:
        if isinstance(each, dict):
            headed += each.items()
        else:
            headed += [(None, one) for one in (each if isinstance(each, list | tuple) else [each])]
    if path is None or not headed:
        raise InputError('report takes results and then a path: report(learned, "report.html").')
    with replacing(path) as draft:
        draft.write_text(page(headed, model, title), encoding="utf-8")
