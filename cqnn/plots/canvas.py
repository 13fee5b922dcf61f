"""What every plot shares: its axes, its colours and its treatment of users' text."""

from matplotlib import pyplot
from matplotlib.axes import Axes

# Okabe and Ito's palette, which colour-blind readers can tell apart.
RED, BLUE = "#D55E00", "#0072B2"
COLORS = (RED, BLUE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "#777777"


def axes(ax: Axes | None) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is None:
        return pyplot.figure(figsize=(5.6, 4), layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be matplotlib axes or None; got {type(ax).__name__}")
    return ax


def plain(text: object) -> str:
    """A label that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")
