"""The progress bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

from dataworth.valuation.run import Progress, Watcher


@contextmanager
def progress_bar(title: str, shown: bool) -> Iterator[Watcher]:
    """A bar on stderr. In a log file it is redrawn rarely."""
    interval = 0.2 if sys.stderr.isatty() else 5
    layout = "{desc} {percentage:3.0f}%|{bar:24}| {elapsed} gone{postfix}"
    with tqdm(
        total=1, desc=title, bar_format=layout, mininterval=interval, miniters=0, disable=not shown
    ) as bar:

        def watch(now: Progress) -> None:
            left = now.seconds * (1 - now.done) / now.done if now.done else 0
            error = f", error {now.error:.2g}" if 0 < now.error < 3 else ""
            text = f"{tqdm.format_interval(left)} left, {now.fits:,} fits{error}"
            bar.set_postfix_str(text, refresh=False)
            bar.update(now.done - bar.n)

        yield watch
