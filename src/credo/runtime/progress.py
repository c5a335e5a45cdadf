"""Progress on standard error, and the signal that stops running tasks."""

import threading
import time
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from rich.progress import Progress as Bars

_QUIET_SECONDS = 1.0


class CancelledError(Exception):
    """Raised inside a task whose result is no longer wanted."""


class Progress:
    """Bars that tasks update from any thread.

    `show=None` waits a second, so that quick calls stay silent, and then draws only in a terminal
    or a notebook. A copy sent to another process shows nothing.
    """

    def __init__(self, show: bool | None = False) -> None:
        self._show = show
        self._due = time.monotonic() + (0 if show else _QUIET_SECONDS)
        self._bars: Bars | None = None
        self._rows: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._closed = False

    def update(self, task: str, stage: str, done: int = 0, total: int | None = None) -> None:
        with self._lock:
            if self._closed:
                raise CancelledError
            if self._show is False or time.monotonic() < self._due:
                return
            self._bars = self._bars or self._open()
            if task not in self._rows:
                self._rows[task] = self._bars.add_task(task, total=total)
            label = f"{task}: {stage}"
            self._bars.update(self._rows[task], description=label, completed=done, total=total)

    def _open(self) -> "Bars":
        from rich import console, progress

        screen = console.Console(stderr=True)
        bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            console=screen,
            transient=not self._show,
            disable=not (self._show or screen.is_terminal or screen.is_jupyter),
            redirect_stdout=False,
            redirect_stderr=False,
        )
        bars.start()
        return bars

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            if self._bars is not None and not self._bars.disable:
                self._bars.stop()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Progress, ()
