"""Axes, text and styles that all the pictures share."""

from collections.abc import Iterable
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

# A name such as "$ per $100" is not a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
LEGEND: dict[str, Any] = {"fontsize": "small", "handlelength": 3}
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
    """Add to the legend of the axes."""
    old = ax.get_legend()
    kept = zip(old.legend_handles, [t.get_text() for t in old.texts], strict=True) if old else ()
    handles, labels = zip(*kept, *entries, strict=True)
    # matplotlib may drop a label that starts with an underscore, so the text goes in afterwards.
    new = ax.legend(handles, [" "] * len(handles), **LEGEND | options)
    for text, label in zip(new.texts, labels, strict=True):
        text.set(text=str(label), **LITERAL)


def legend_beside(ax: Axes, entries: Iterable[tuple[Artist, Any]], **options: Any) -> None:
    legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, **options)
