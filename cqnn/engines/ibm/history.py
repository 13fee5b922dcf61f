"""What one engine has been asked so far, which tells a repeated call from a resumed one."""

from collections import Counter
from pathlib import Path


class History:
    """Asking again measures again, so each call is numbered by how often its key has been finished.

    After a failure, any call but the failed one starts the numbers afresh, as on a new engine. A fit that is
    run again then meets the gradients that this engine measured, and retraces them until it gets further.
    """

    def __init__(self) -> None:
        self._repeats: Counter[str] = Counter()
        self._unfinished: str | None = None
        self._gradients: set[Path] = set()
        self._retracing = False

    def repeats(self, key: str) -> int:
        return 0 if self._starts_afresh(key) else self._repeats[key]

    def retraces(self, key: str, path: Path) -> bool:
        """Whether the finished record at `path` is a step of the fit that failed."""
        return (self._retracing or self._starts_afresh(key)) and path in self._gradients

    def begin(self, key: str) -> None:
        if self._starts_afresh(key):
            self._repeats, self._retracing = Counter(), True
        self._unfinished = key

    def finish(self, key: str, gradient: Path | None, reused: bool) -> None:
        """`gradient` is the call's record, if it measured derivatives."""
        self._repeats[key] += 1
        self._unfinished = None
        self._retracing &= reused
        if gradient:
            self._gradients.add(gradient)

    def _starts_afresh(self, key: str) -> bool:
        return self._unfinished not in (None, key)
