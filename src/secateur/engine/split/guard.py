"""What a split of a many-valued column is worth on rows that did not help to choose it.

Each row is placed by the other units of its category: it joins the side whose mean score is nearer
to theirs. A unit that is alone in its category goes to the heavier side, as an unseen category
would. Leaving units out one at a time needs no random numbers, so their order does not matter.
"""

import numpy as np

from secateur.engine.jit.marks import helper, inlined, wide
from secateur.engine.presort.row_lists import ROW, end_of_run, starts_run
from secateur.engine.split.criteria import Criterion
from secateur.engine.split.scan import NodeConstraints, copies_of, scan_between
from secateur.engine.split.state import NO_GAIN, SPLIT_TIE, Workspace
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.tree import RIGHT

# The weight and the weighted y on the left, and then on the right.
_Sums = tuple[float, float, float, float]


@helper
def gain_out_of_sample(
    criterion: Criterion,
    items: Ints,
    run_sides: Ints,
    constraints: NodeConstraints,
    gain: float,
    work: Workspace,
) -> float:
    """`run_sides` is the split, whose gain in sample is `gain`. `work.runs` has the runs' sums."""
    arranged = work.arranged[: len(items)]
    if len(work.units):
        sum_units_by_row(items, criterion.weight, criterion.weighted_y, constraints.counts, work)
    n_left = _place_by_others(
        items,
        work.runs,
        run_sides,
        criterion.weight,
        criterion.weighted_y,
        constraints.counts,
        work.row_unit_sums,
        arranged,
    )
    if n_left == 0:
        return NO_GAIN
    held_out, _ = scan_between(criterion, arranged, n_left, n_left, 0.0, 0.0, wide(0))
    # The leaves will predict a contrast of sqrt(gain) where only sqrt(held_out) is real. Under
    # squared error that earns this much, and every smooth loss is nearly squared error.
    earned = 2 * np.sqrt(max(gain, 0.0) * max(held_out, 0.0)) - gain
    return min(earned, gain) if earned > constraints.tolerance else NO_GAIN


@helper
def sum_units_by_row(
    items: Ints, weight: Floats, weighted_y: Floats, counts: Ints, work: Workspace
) -> None:
    """Fill `work.row_unit_sums`. Else the copies of a row, or its group, would vouch for it."""
    start = 0
    while start < len(items):
        category = items[start : end_of_run(items, start)]
        for item in category:
            unit = work.unit_sums[max(work.units[item & ROW], 0)]
            unit["weight"] = unit["weighted_y"] = 0.0
        for item in category:
            if work.units[item & ROW] >= 0:
                unit = work.unit_sums[work.units[item & ROW]]
                unit["weight"] += weight[item & ROW]
                unit["weighted_y"] += weighted_y[item & ROW]
        for item in category:
            row, sums = item & ROW, work.row_unit_sums[item & ROW]
            if work.units[row] >= 0:
                unit = work.unit_sums[work.units[row]]
                sums["weight"], sums["weighted_y"] = unit["weight"], unit["weighted_y"]
            else:
                copies = copies_of(counts, row)
                sums["weight"], sums["weighted_y"] = weight[row] / copies, weighted_y[row] / copies
        start += len(category)


@inlined
def _place_by_others(
    items: Ints,
    runs: Records,
    run_sides: Ints,
    weight: Floats,
    weighted_y: Floats,
    counts: Ints,
    row_unit_sums: Records,
    arranged: Ints,
) -> int:
    """Arrange the rows left side first. Gives its size, or 0 if the contrast is gone."""
    sums = (0.0, 0.0, 0.0, 0.0)
    for run in range(len(run_sides)):
        sums = _added(sums, runs[run]["weight"], runs[run]["weighted_y"], run_sides[run] == RIGHT)
    middle, contrast = (sums[3] / sums[2] + sums[1] / sums[0]) / 2, _contrast(sums)
    is_right_heavier = sums[2] > sums[0] * (1 + SPLIT_TIE)

    sums, n_left, run = (0.0, 0.0, 0.0, 0.0), 0, -1
    for position in range(len(items)):  # with no branch, since each would be guessed wrong
        row = items[position] & ROW
        run += starts_run(items[position])
        category, share = runs[np.uint64(run)], 1 / copies_of(counts, row)
        own_weight, own_weighted_y = weight[row] * share, weighted_y[row] * share
        if len(row_unit_sums):
            own_weight, own_weighted_y = (
                row_unit_sums[row]["weight"],
                row_unit_sums[row]["weighted_y"],
            )
        others_weight = category["weight"] - own_weight
        lean = (category["weighted_y"] - own_weighted_y - middle * others_weight) * np.sign(
            contrast
        )
        is_clear = (others_weight > SPLIT_TIE * category["weight"]) & (
            abs(lean) > SPLIT_TIE * abs(contrast) * others_weight
        )
        is_right = (is_clear & (lean > 0)) | (is_right_heavier & (not is_clear))
        arranged[np.uint64(n_left)] = arranged[np.uint64(len(items) - 1 - position + n_left)] = row
        n_left += 1 - is_right
        sums = _added(sums, weight[row], weighted_y[row], is_right)
    return n_left if 0 < n_left < len(items) and _contrast(sums) * contrast > 0 else 0


@inlined
def _added(sums: _Sums, weight: float, weighted_y: float, is_right: bool) -> _Sums:
    left, right = 1.0 - is_right, 0.0 + is_right
    return (
        sums[0] + weight * left,
        sums[1] + weighted_y * left,
        sums[2] + weight * right,
        sums[3] + weighted_y * right,
    )


@inlined
def _contrast(sums: _Sums) -> float:
    return sums[3] / sums[2] - sums[1] / sums[0]
