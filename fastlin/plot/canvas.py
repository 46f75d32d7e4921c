"""Axes, text and styles that all the pictures share."""

from collections.abc import Iterable
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from fastlin.arrays import Floats

# A name such as "$ per $100" is not a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# Beside the axes, where it can cover no point.
LEGEND: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
LEGEND |= {"fontsize": "small", "handlelength": 3}
# A few entries go under the label of the x axis instead, which leaves the picture its width.
BELOW: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.2}
BELOW |= {"ncols": 2, "columnspacing": 1, "handlelength": 2}
GUIDE: dict[str, Any] = {"color": "0.4", "linewidth": 0.8, "zorder": 1}

# The lengths differ, so that a pair of dash and marker is slow to come round again.
COLOURS = ["#004488", "#cc6611", "#117733", "#882255", "#222222", "#3388bb"]
DASHES = ["-", "--", "-.", ":"]
MARKERS = "os^DvPX*<"


def axes(ax: Axes | None, x: str, y: str) -> Axes:
    """The given axes, or those of a new figure, with these labels."""
    if ax is None:
        from matplotlib import pyplot  # servers that pass their own axes do without it

        ax = pyplot.figure(layout="constrained").add_subplot()
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    return ax


def point_style(k: int) -> dict[str, Any]:
    """The k-th marker. Every other one is hollow, which tells them apart in a crowd."""
    colour = COLOURS[k % len(COLOURS)]
    return {
        "color": colour,
        "marker": MARKERS[k % len(MARKERS)],
        "markerfacecolor": "white" if k % 2 else colour,
        "markersize": 4.5,
        "linestyle": "none",
    }


def line_style(k: int) -> dict[str, Any]:
    return point_style(k) | {"linestyle": DASHES[k % len(DASHES)]}


def spaced(k: int, points: int) -> dict[str, Any]:
    """The k-th line style, with about eight markers that miss those of the other lines."""
    every = max(1, points // 8)
    return line_style(k) | {"markevery": (k * every // 5 % every, every)}


def legend(ax: Axes, entries: Iterable[tuple[Artist, Any]], **options: Any) -> None:
    """Add to the legend of the axes, which keeps whatever else has a label."""
    old = ax.get_legend()
    known = dict(zip(*ax.get_legend_handles_labels(), strict=True))
    known |= getattr(old, "named_artists", {}) | dict(entries)
    # matplotlib drops a label that starts with an underscore, so the text goes in afterwards.
    new = ax.legend(list(known), [" "] * len(known), **LEGEND | options)
    vars(new)["named_artists"] = known
    for text, (artist, label) in zip(new.texts, known.items(), strict=True):
        artist.set_label(str(label).replace("$", r"\$"))  # for a later ax.legend() of the user's
        text.set(text=str(label), **LITERAL)


def titled(label: str | None, part: str) -> str:
    return part if label is None else f"{label}: {part}"


def spread_out(ax: Axes, values: Floats) -> None:
    """A logarithmic x axis for values that span two decades, with room for a zero."""
    positive = values[values > 0]
    if values.min() < 0 or not len(positive) or positive.max() < 100 * positive.min():
        return
    if values.min() > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=positive.min())
