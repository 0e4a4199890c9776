"""Draws each row's ratio beside its target."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure as Canvas

from bench.figures import Figures, times_better

_MET, _MISSED = "#2b7bba", "#e08a1e"
_TICKS = (0.25, 0.5, 1, 2, 4, 8)


def draw(ours: Figures, theirs: Figures, target: Path) -> None:
    rows = [row for row in ours if ours[row][0].target]
    ratios = [times_better(ours[row], theirs[row]) for row in rows]
    targets = [ours[row][0].target for row in rows]
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "kubestage", "font.size": 9}):
        canvas = Canvas(figsize=(8.5, 1 + 0.23 * len(rows)), layout="constrained")
        axes = canvas.subplots()
        colours = [_MET if r >= t else _MISSED for r, t in zip(ratios, targets, strict=True)]
        bars = axes.barh(rows, [ratio - 1 for ratio in ratios], left=1, color=colours)
        axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios], padding=5)
        axes.plot(targets, rows, "|", color="black", markersize=11, label="target")
        axes.axvline(1, color="grey", linewidth=0.8)
        axes.set_xscale("log", base=2)
        axes.set_xticks(_TICKS, [f"{tick:g}" for tick in _TICKS])
        axes.set_xlim(min(0.25, *ratios) / 1.5, max(8, *ratios) * 1.5)
        axes.set_ylim(len(rows) - 0.4, -0.6)
        axes.set_xlabel("times better than kube-apiserver; orange is short of its target")
        axes.legend(loc="upper right")
        canvas.savefig(target, metadata={"Date": None})
