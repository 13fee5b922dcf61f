"""The files that commands write. A command replaces only a file of the kind that it writes there."""

import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PLOT_FORMATS = (".png", ".pdf", ".svg")

_HEAD_BYTES = 2**22  # room for the header of the widest table
_SIGNATURES = {
    "cqnn model": rb'\{\s*"format"\s*:\s*"cqnn-model"',
    "measured export": rb'\{\s*"format":\s*1,\s*"circuits":',
    "circuit in OpenQASM": rb"OPENQASM [23]",
    "table of predictions": (
        rb'[^\n]*,"?prediction("?|_[^,\n]*,"?prediction_[^,\n]*)(,"?(prediction_|std)[^,\n]*)*\r?\n'
        rb'|[^\n]*,"?prediction"?,"?probability_[^\n]*,"?probability_'
    ),
    "table of Fourier terms": rb'("frequency_[^\n]*,"|"real[^\n]*,")amplitude(_\d+)?","phase(_\d+)?"',
    "plot": rb"%PDF-1\.4\n%\xac\xdc \xab\xba|(\x89PNG|<\?xml).{0,1000}Matplotlib",
}


def check_output(option: str, path: str | None, kind: str, *others: str | None) -> None:
    """Refuse, before any work is done, a path that cannot be written, or whose file would be a loss.

    `others` are the command's other files, with "-" for standard input.
    """
    if path is None:
        return
    target = Path(path)
    if target.is_dir() or not target.resolve().parent.is_dir():
        raise ValueError(f"{option} must name a file in a folder that exists; got {path}")
    for name in filter(None, others):
        other = Path("/dev/stdin" if name == "-" else name)
        same_file = target.is_file() and other.is_file() and target.samefile(other)
        if same_file or (name != "-" and target.resolve() == other.resolve()):
            shown = "the file on standard input" if name == "-" else name
            raise ValueError(f"{option} would overwrite {shown}; choose another name")
    if target.is_file():
        with target.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if head and not re.match(_SIGNATURES[kind], head, re.DOTALL):
            raise ValueError(
                f"{option} would overwrite {path}, which is not a {kind}; choose another name, or delete it"
            )


def check_plot(option: str, path: str | None, *others: str | None) -> None:
    """`check_output` for a figure."""
    if path is not None and Path(path).suffix.lower() not in PLOT_FORMATS:
        raise ValueError(f"{option} must end in one of {', '.join(PLOT_FORMATS)}; got {path}")
    check_output(option, path, "plot", *others)


def report(kind: str, message: str) -> None:
    """An error or a warning, as one line on standard error."""
    print(f"cqnn: {kind}:", *message.split(), file=sys.stderr)


def write_output(path: str | Path | None, blocks: Iterable[bytes]) -> None:
    """Write a file in one step, or standard output if there is no `path`."""
    from .._support.files import write_atomically

    if path is None:
        sys.stdout.buffer.writelines(blocks)
    else:
        write_atomically(path, b"".join(blocks))


@contextmanager
def panels(
    path: str | Path, rows: int, columns: int = 1, size: tuple[float, float] = (6.4, 4)
) -> Iterator[Any]:
    """The axes of a figure, each of this size in inches. It is written to `path` once they are drawn."""
    from matplotlib.figure import Figure

    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    yield figure.subplots(rows, columns, squeeze=False).ravel()
    figure.savefig(image := io.BytesIO(), format=Path(path).suffix[1:].lower(), dpi=150)
    write_output(path, [image.getvalue()])
