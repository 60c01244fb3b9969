"""What a split of a many-level column is worth on rows that did not help to choose it.

Each row is placed by the other rows of its level: it joins the side whose mean score is nearer to
theirs. A row that is alone in its level goes to the heavier side, as an unseen level would. Leaving
rows out one at a time needs no random numbers, so the result does not depend on their order.
"""

import numpy as np

from secateur.engine.kernels.compiler import helper, inlined, wide
from secateur.engine.kernels.criteria import Criterion
from secateur.engine.kernels.row_lists import ROW
from secateur.engine.kernels.scan import Terms, copies_of, scan_between
from secateur.engine.kernels.state import NO_GAIN, SPLIT_TIE, Workspace
from secateur.model.arrays import Floats, Ints
from secateur.model.tree import LEFT, RIGHT


@helper
def gain_out_of_sample(
    criterion: Criterion, items: Ints, starts: Ints, terms: Terms, gain: float, work: Workspace
) -> float:
    """`work.sides` holds the split, whose gain in sample is `gain`. It is overwritten."""
    arranged = work.arranged[: len(items)]
    n_left = _place_by_others(
        items, starts, criterion.mass, criterion.amount, terms.counts, work.sides, arranged
    )
    if n_left == 0:
        return NO_GAIN
    held_out, _ = scan_between(criterion, arranged, n_left, n_left, 0.0, 0.0, wide(0))
    # The leaves will predict a contrast of sqrt(gain) where only sqrt(held_out) is real. Under
    # squared error that earns this much, and every smooth loss is nearly squared error.
    earned = 2 * np.sqrt(max(gain, 0.0) * max(held_out, 0.0)) - gain
    return min(earned, gain) if earned > terms.tolerance else NO_GAIN


@helper
def _place_by_others(
    items: Ints,
    starts: Ints,
    mass: Floats,
    amount: Floats,
    counts: Ints,
    sides: Ints,
    arranged: Ints,
) -> int:
    """Arrange the rows left side first. Gives its size, or 0 if the contrast is gone."""
    left_mass, left_mean, right_mass, right_mean = _side_means(items, mass, amount, sides)
    middle, contrast = (left_mean + right_mean) / 2, right_mean - left_mean
    heavier = RIGHT if right_mass > left_mass * (1 + SPLIT_TIE) else LEFT
    n_left, n_placed = 0, 0
    for run in range(len(starts) - 1):
        level = items[starts[run] : starts[run + 1]]
        level_mass = level_amount = 0.0
        for item in level:
            level_mass += mass[item & ROW]
            level_amount += amount[item & ROW]
        for item in level:
            row = item & ROW
            count = copies_of(counts, row)
            others_mass = level_mass - mass[row] / count
            sides[row] = heavier
            if others_mass > SPLIT_TIE * level_mass:
                lean = ((level_amount - amount[row] / count) / others_mass - middle) / contrast
                if abs(lean) > SPLIT_TIE:
                    sides[row] = RIGHT if lean > 0 else LEFT
            n_placed += 1
            n_left += sides[row] == LEFT
            arranged[n_left - 1 if sides[row] == LEFT else len(items) - n_placed + n_left] = row
    if n_left == 0 or n_left == len(items):
        return 0
    _, left_mean, _, right_mean = _side_means(items, mass, amount, sides)
    return n_left if (right_mean - left_mean) * contrast > 0 else 0


@inlined
def _side_means(
    items: Ints, mass: Floats, amount: Floats, sides: Ints
) -> tuple[float, float, float, float]:
    left_mass = left_amount = right_mass = right_amount = 0.0
    for item in items:
        row = item & ROW
        is_right = float(sides[row])
        left_mass += mass[row] * (1 - is_right)
        left_amount += amount[row] * (1 - is_right)
        right_mass += mass[row] * is_right
        right_amount += amount[row] * is_right
    return left_mass, left_amount / left_mass, right_mass, right_amount / right_mass
