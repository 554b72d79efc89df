"""A bar on standard error while results are read: only on a terminal, and only for a long read."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rewyn_policy.wording import printable

PATIENCE_SECONDS = 0.7


@contextmanager
def reading_progress() -> Iterator[Callable[[str, int, int], None] | None]:
    """Yield the `progress` argument of `load_results`."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield None
        return
    bar = _Bar()
    bar.start()
    try:
        yield bar.report
    finally:
        bar.finished.set()
        bar.join()


class _Bar(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.finished = threading.Event()
        self._latest = "results", 0, 0

    def report(self, name: str, done: int, size: int) -> None:
        self._latest = name, done, size

    def run(self) -> None:
        if self.finished.wait(PATIENCE_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        with Progress(
            TextColumn("Reading {task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as progress:
            task = progress.add_task("results", total=None)
            while not self.finished.wait(0.1):
                name, done, size = self._latest
                label = printable(Path(name).name)
                progress.update(task, description=label, completed=done, total=size or None)
                progress.refresh()
