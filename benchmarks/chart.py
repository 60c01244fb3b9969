"""Draw the one-tree tables of docs/benchmarks.md: ``python -m benchmarks.chart``."""

import re
from pathlib import Path

from matplotlib.ticker import FuncFormatter

from secateur.views.pictures.style import GREY, PALE, PALETTE, label_axes, new_chart

DOCS = Path(__file__).parents[1] / "docs"
PEERS = {"scikit-learn": "o", "rpart": "s", "YDF": "^"}


def ratios():
    """By workload and peer, worst first."""
    section = (
        (DOCS / "benchmarks.md").read_text("utf-8").split("\n## One tree")[1].split("\n## ")[0]
    )
    found = {}
    for line in re.findall(r"^\| (.*\|.*\|.*) \|$", section, re.M):
        name, _, _, *cells = (cell.strip(" †") for cell in line.split("|"))
        if name != "workload" and any(cells):
            found[name] = {peer: float(x) for peer, x in zip(PEERS, cells, strict=False) if x}
    return dict(sorted(found.items(), key=lambda item: min(item[1].values())))


def main():
    rows = ratios()
    chart, (axes,) = new_chart(10, 1.4 + 0.19 * len(rows))
    for (peer, marker), colour in zip(PEERS.items(), PALETTE, strict=False):
        points = [(own[peer], place) for place, own in enumerate(rows.values()) if peer in own]
        axes.plot(*zip(*points, strict=True), marker, color=colour, label=peer, ms=5.5)
    axes.axvline(1, color=GREY, lw=1)
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xscale="log", xticks=[1, 2, 3, 5, 10, 30, 100, 300], ylim=(-0.7, len(rows) - 0.3))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}×"))
    axes.grid(color=PALE)
    label_axes(axes, "the peer's time over Secateur's", title="One tree on one thread")
    chart.legend(loc="outside lower center", ncols=3, frameon=False)
    chart.savefig(DOCS / "images/speed.png", dpi=110)


if __name__ == "__main__":
    main()
