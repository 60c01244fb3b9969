"""Tables as aligned text."""

from collections.abc import Collection, Sequence


def grid_text(rows: Sequence[Sequence[str]], left_aligned: Collection[int] = ()) -> str:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if place in left_aligned else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]
    return "\n".join(line.rstrip() for line in lines)
