"""Draw the one-tree tables of docs/benchmarks.md: ``python -m benchmarks.chart``."""

import re
from pathlib import Path

import numpy as np
from matplotlib.ticker import FuncFormatter

from secateur.views.plots.style import GREY, PALE, PALETTE, label_axes, new_chart

DOCS = Path(__file__).parents[1] / "docs"
PEERS = {"scikit-learn": "o", "rpart": "s", "YDF": "^"}


def ratios(page):
    """By workload and peer, worst first: the ratio, and whether the peer's tree differs."""
    section = page.split("\n## One tree")[1].split("\n## ")[0]
    found = {}
    for line in re.findall(r"^\| (.*\|.*\|.*) \|$", section, re.M):
        name, _, _, *cells = (cell.strip() for cell in line.split("|"))
        if name != "workload" and any(cells):
            found[name] = {
                peer: (float(cell.rstrip("†")), cell.endswith("†"))
                for peer, cell in zip(PEERS, cells, strict=False)
                if cell
            }
    return dict(sorted(found.items(), key=lambda item: min(item[1].values())))


def draw(rows):
    chart, (axes,) = new_chart(10, 1.4 + 0.19 * len(rows))
    for (peer, marker), colour in zip(PEERS.items(), PALETTE, strict=False):
        points = [(*own[peer], place) for place, own in enumerate(rows.values()) if peer in own]
        values, marks, places = np.array(points).reshape(-1, 3).T
        for differs, fill in ((False, colour), (True, "none")):
            own = marks == differs
            label = f"{peer}†, a different tree" if differs else peer
            axes.plot(values[own], places[own], marker, color=colour, mfc=fill, label=label, ms=5.5)
    axes.axvline(1, color=GREY, lw=1)
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xscale="log", xticks=[1, 2, 3, 5, 10, 30, 100, 300], ylim=(-0.7, len(rows) - 0.3))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}×"))
    axes.grid(color=PALE)
    label_axes(axes, "the peer's time over Secateur's", title="One tree on one thread")
    chart.legend(loc="outside lower center", ncols=3, frameon=False)
    return chart


def main():
    page = (DOCS / "benchmarks.md").read_text("utf-8")
    draw(ratios(page)).savefig(DOCS / "images/speed.png", dpi=110)


if __name__ == "__main__":
    main()
