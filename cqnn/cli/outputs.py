"""The files that commands write. A command replaces only a file of the kind that it writes there."""

import io
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_FORMATS = (".png", ".pdf", ".svg")

_HEAD_BYTES = 2**22  # room for the header of the widest table
_SIGNATURES = {
    "cqnn model": rb'\{.*"format"\s*:\s*"cqnn-model"',
    "measured export": rb'\{\s*"format":\s*1,\s*"circuits":',
    "circuit in OpenQASM": rb"OPENQASM [23]",
    "table of predictions": (
        rb'[^\n]*,"?prediction("?|_[^,\n]*,"?prediction_[^,\n]*)(,"?(prediction_|std)[^,\n]*)*\r?\n'
    ),
    "table of Fourier terms": rb'("frequency_[^\n]*,)?"(real|amplitude)[^\n]*"phase',
    "plot": rb"%PDF-1\.4\n%\xac\xdc \xab\xba|(\x89PNG|<\?xml).{0,1000}Matplotlib",
}


def check_output(option: str, path: str, kind: str, *others: str | None) -> None:
    """Refuse, before any work is done, a path that cannot be written, or whose file would be a loss.

    `others` are the command's other files, with "-" for standard input.
    """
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


def check_plot(option: str, path: str, *others: str | None) -> None:
    """`check_output` for a figure."""
    if Path(path).suffix.lower() not in PLOT_FORMATS:
        raise ValueError(f"{option} must end in one of {', '.join(PLOT_FORMATS)}; got {path}")
    check_output(option, path, "plot", *others)


def write_plot(figure: "Figure", path: str | Path) -> None:
    from .._support.files import write_atomically

    figure.savefig(image := io.BytesIO(), format=Path(path).suffix[1:].lower(), dpi=150)
    write_atomically(path, image.getvalue())
