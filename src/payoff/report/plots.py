"""Plots as SVG."""

import io
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from payoff.report.document import Line, Plot, printable

# Okabe and Ito's colours, which readers with any kind of colour vision tell apart.
_COLOURS = ("#333333", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS, _DASHES = "os^Dv", ("-", "--", ":", "-.")
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "payoff",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
}
_LONGEST_LABEL = 40


def svg(plot: Plot) -> str:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # The browser has the fonts.
        labels = [_short(line.label) for line in plot.lines]
        columns = int(np.clip(48 // (max(map(len, labels)) + 6), 1, 4))
        figure = Figure((4.8, 3.2 + 0.22 * -(-len(labels) // columns)), layout="constrained")
        axes = figure.subplots()
        seen: list[int] = []
        handles = []
        for line, nudge in zip(plot.lines, np.arange(len(labels)) - (len(labels) - 1) / 2, strict=True):
            variant = seen.count(line.colour) + line.colour // len(_COLOURS)
            handles.append(_draw(axes, line, variant, nudge * min(1.5, 10 / len(labels))))
            seen.append(line.colour)
        axes.set(xlabel=_short(plot.x_label), ylabel=_short(plot.y_label))
        axes.grid(axis="y", color="#e6e6e6")
        if plot.ticks:
            axes.set_xticks(list(plot.ticks), list(plot.ticks.values()))
        if plot.zoom:
            _zoom(axes, plot)
        if len(labels) > 1:
            figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
        figure.savefig(file := io.StringIO(), format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()


def _draw(axes: Axes, line: Line, variant: int, nudge: float) -> matplotlib.lines.Line2D:
    """The mean over runs, with a bar from the lowest to the highest. `nudge`, in points, keeps the bars apart."""
    colour = _COLOURS[line.colour % len(_COLOURS)]
    means, lows, highs = ([float(summary(values)) for values in line.y] for summary in (np.mean, np.min, np.max))
    if line.level:
        if line.colour == 0:
            axes.axhspan(lows[0], highs[0], color=colour, alpha=0.08, linewidth=0)
        return axes.axhline(means[0], color=colour, linestyle="--", linewidth=1.2)
    bars = axes.vlines(line.x, lows, highs, color=colour, alpha=0.45, linewidth=1.2)
    bars.set_transform(offset_copy(axes.transData, axes.get_figure(root=True), x=nudge, units="points"))
    marker = _MARKERS[line.colour % len(_MARKERS)] if len(means) < 40 else None
    dashes = _DASHES[variant % len(_DASHES)] if len(means) > 1 else "none"
    return axes.plot(line.x, means, color=colour, marker=marker, markersize=4, linewidth=1.4, linestyle=dashes)[0]


def _zoom(axes: Axes, plot: Plot) -> None:
    late = np.concatenate([values for line in plot.lines for values in line.y[len(line.y) // 4 :]])
    if margin := 0.2 * np.ptp(late):
        axes.set_ylim(late.min() - margin, late.max() + margin)


def _short(label: str) -> str:
    label = printable(label)
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"
