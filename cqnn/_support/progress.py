"""The progress bar."""

import sys
from typing import Any

from tqdm import tqdm

from .validation import flag


def progress_bar(total: int, shown: bool | None, **options: Any) -> tqdm:
    """A bar with tqdm's `options`. None shows it only on a terminal or in a notebook."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    hidden = not (watched if shown is None else flag("progress", shown))
    return tqdm(total=total, disable=hidden, leave=bool(shown), **options)
