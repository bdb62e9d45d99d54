"""The progress bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

from dataworth.budget import Progress, Watcher


@contextmanager
def progress_bar(title: str, shown: bool) -> Iterator[Watcher]:
    """A bar on stderr. A log file gets a line every few seconds."""
    drawn = sys.stderr.isatty() or "ipykernel" in sys.modules
    layout, logged = "{desc} {percentage:3.0f}%|{bar:24}| {elapsed} gone{postfix}", 0.0
    hidden = not (shown and drawn)
    with tqdm(
        total=1, desc=title, bar_format=layout, miniters=0, leave=False, disable=hidden
    ) as bar:

        def watch(now: Progress) -> None:
            nonlocal logged
            left = now.seconds * (1 - now.done) / now.done if now.done else 0
            text = f"{tqdm.format_interval(left)} left" + f", {now.fits:,} fits" * bool(now.fits)
            text += f", error {now.error:.2g}" if 0 < now.error < 3 else ""
            bar.set_description_str(now.stage or title, refresh=False)
            bar.set_postfix_str(text, refresh=False)
            bar.update(now.done - bar.n)
            if shown and not drawn and abs(now.seconds - logged) >= 10:
                print(f"{now.stage or title} {now.done:.0%}, {text}", file=sys.stderr)
                logged = now.seconds

        yield watch
